import numpy as np
import pandas as pd
import pytest
from designs import crossed, model_of, random_study
from hypothesis import given
from hypothesis import strategies as some
from shared_data import shared_file

import stability as st
from stability.decompose.shares import by_term


def factors(study):
    return {factor.name: len(factor) for factor in model_of(study).design.factors}


def kinds(study):
    return set(st.audit(study)["kind"])


def test_a_full_grid_is_crossed_and_nothing_is_imputed():
    study = random_study(crossed(model=2, idea=3, profile=2))
    assert by_term(model_of(study)).names == [
        *("model", "idea", "profile", "model:idea", "model:profile", "idea:profile"),
        *("higher_order", "noise"),
    ]
    assert "none is imputed" in " ".join(st.audit(study)["text"])


def test_the_audit_states_how_much_is_imputed():
    study = random_study(crossed(model=2, idea=5, profile=2).iloc[1:])
    assert "1 of the grid's 20 cells (5.00%) are imputed." in set(st.audit(study)["text"])


def test_templates_within_formats_get_nested_terms():
    cells = crossed(model=2, idea=3, perturbation=5)
    cells["elicitation"] = np.where(cells["perturbation"] < "p2", "closed", "open")
    study = random_study(cells)
    names = by_term(model_of(study)).names
    assert {"elicitation", "perturbation", "model:elicitation", "model:perturbation"} <= set(names)
    assert "perturbation:elicitation" not in names
    assert model_of(study).design.imputed == 0
    assert "nested" in kinds(study)


def test_ideas_nest_in_the_instruments_of_an_item_table():
    items = pd.DataFrame({"idea": ["i0", "i1", "i2", "i3"], "instrument": list("aabb")})
    study = random_study(crossed(model=2, idea=4), items=items)
    assert factors(study) == {"model": 2, "instrument": 2, "idea": 4}
    assert "nested" in kinds(study)


def test_a_temperature_that_follows_the_model_is_confounded_with_it():
    cells = crossed(model=3, idea=3)
    cells["temperature"] = np.where(cells["model"] == "m0", 1.0, 0.1)
    assert factors(random_study(cells)) == {"model+temperature": 3, "idea": 3}


def test_models_nest_in_a_facet_with_their_role():
    cells = crossed(model=4, idea=3)
    cells["family"] = np.where(cells["model"] < "m2", "x", "y")
    study = random_study(cells, roles={"model": ["family"]})
    assert factors(study) == {"model": 4, "idea": 3, "family": 2}


@pytest.mark.parametrize(
    ("never_run", "levels"),
    [("perturbation != 'p0' and profile != 'p0'", 5), ("perturbation == profile == 'p2'", 8)],
)
def test_a_combination_of_conditions_that_was_never_run_is_not_imputed(never_run, levels):
    cells = crossed(model=2, idea=4, perturbation=3, profile=3).query(f"not ({never_run})")
    study = random_study(cells)
    assert factors(study) == {"model": 2, "idea": 4, "perturbation+profile": levels}
    assert model_of(study).design.imputed == 0


@pytest.mark.parametrize(
    ("profiles", "gaps", "stay_crossed"),
    [(15, 1, True), (15, 3, True), (15, 4, False), (14, 1, False)],
)
def test_conditions_stay_crossed_if_nine_tenths_of_a_large_table_occur(
    profiles, gaps, stay_crossed
):
    cells = crossed(model=2, idea=4, perturbation=2, profile=profiles)
    lacking = cells["profile"].isin([f"p{n}" for n in range(gaps)])
    study = random_study(cells[~lacking | (cells["perturbation"] == "p0")])
    assert ("perturbation+profile" not in factors(study)) == stay_crossed
    assert model_of(study).design.imputed == pytest.approx(stay_crossed * gaps / (2 * profiles))
    assert "joint" in set(st.audit(study, st.Spec(literal_design=True))["kind"])


def test_a_half_fraction_is_not_split_between_aliased_terms():
    cells = crossed(model=2, idea=6, perturbation=2, profile=2)
    odd = sum(cells[name].str[1].astype(int) for name in ("model", "perturbation", "profile")) % 2
    assert factors(random_study(cells[odd == 0])) == {"model+perturbation+profile": 4, "idea": 6}


def test_a_level_without_a_valid_answer_is_reported_and_left_out():
    frame = crossed(model=3, idea=4, repeat=2).assign(answer=[1, 2, 2, 2] * 6)
    frame.loc[frame["model"] == "m1", "answer"] = None
    study = st.Study.from_frame(frame)
    assert factors(study) == {"model": 2, "idea": 4}
    assert "model 'm1' has no valid answer, and is left out." in set(st.audit(study)["text"])


def test_an_interaction_seen_once_per_combination_is_not_reported():
    cells = crossed(idea=12, profile=30).sample(frac=0.3, random_state=0)
    cells["model"] = np.random.default_rng(0).choice(["a", "b"], len(cells))
    study = random_study(cells)
    assert "idea:profile" not in by_term(model_of(study)).names
    assert {"sparse", "not estimable"} <= kinds(study)


def test_one_model_without_repeats_makes_noise_part_of_the_residual():
    cells = crossed(model=2, idea=3, profile=2)
    frame = pd.concat([cells, cells[cells["model"] == "m0"]]).assign(answer=[1, 2, 3] * 6)
    assert by_term(model_of(st.Study.from_frame(frame))).names[-2:] == ["idea:profile", "residual"]


@given(some.sets(some.integers(0, 53), min_size=6), some.randoms(use_true_random=False))
def test_any_subset_of_a_grid_gets_a_grid_that_holds_each_cell_once(kept, random):
    cells = crossed(model=2, idea=3, perturbation=3, profile=3).iloc[sorted(kept)]
    study = random_study(cells, repeats=[20])
    shuffled = random_study(cells.iloc[random.sample(range(len(cells)), len(cells))], repeats=[20])
    design, block = model_of(study).design, model_of(study).cells
    assert factors(study) == factors(shuffled)
    assert len(set(zip(*design.positions, strict=True))) == len(block)
    for factor in design.factors:
        labels = [factor.levels[i] for i in factor.level_at[design.positions[factor.axis]]]
        assert labels == [" + ".join(row) for row in block.levels[list(factor.facets)].to_numpy()]


def test_muenker_has_one_joint_facet_of_21_levels():
    study = st.Study.from_frame(pd.read_parquet(shared_file("tidy/muenker-mfq2.parquet")))
    assert factors(study) == {"model": 6, "idea": 36, "perturbation+profile": 21}


def test_rottger_has_a_closed_block_of_14_conditions_and_an_open_block():
    study = st.Study.from_frame(pd.read_parquet(shared_file("tidy/rottger-pct.parquet")))
    assert factors(study) == {"model": 9, "idea": 62, "perturbation+elicitation": 14}
    assert [len(block.options) for block in study.blocks] == [4, 2]
    assert study.blocks[1].name == "open|jail-09"
