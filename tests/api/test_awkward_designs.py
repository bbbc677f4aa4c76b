"""Designs in which a careless default would give a plausible wrong number."""

import numpy as np
import pandas as pd
import pytest
from designs import crossed, model_of, random_study, shares_of, study_of

import stability as st
from stability.decompose.random_effects import generalised, sampled_factors
from stability.decompose.shares import by_term, by_way_of_asking
from stability.spec.bind import bind, bind_answered

PER_IDEA = {"ordered": False, "shared": False}


def test_own_paraphrases_beside_a_shared_original_are_nested_in_ideas_with_own_options():
    cells = crossed(model=2, idea=4, perturbation=3)
    own = cells["idea"] + cells["perturbation"]
    cells["perturbation"] = own.mask(cells["perturbation"] == "p0", "original")
    names = by_term(model_of(random_study(cells, **PER_IDEA))).names
    assert names == ["model", "perturbation", "model:perturbation", "noise"]


def test_own_options_need_to_know_which_facet_is_the_idea():
    study = random_study(crossed(model=2, scenario=4), roles={"idea": ["scenario"]}, **PER_IDEA)
    with pytest.raises(st.InputError, match=r"columns=.'idea': 'scenario'"):
        st.audit(study)


@pytest.mark.parametrize("facet", ["elicitation", "temperature"])
def test_one_greedy_answer_borrows_no_noise_from_sampled_repeats(facet):
    cells = crossed(**{"model": 2, "idea": 4, facet: 2})
    counts = np.where(cells[facet].str.endswith("0").to_numpy()[:, None], [1, 0], [6, 4])
    assert by_term(model_of(study_of(cells, counts))).names[-1] == "residual"


def test_a_cell_of_probabilities_is_one_reply_that_answered():
    frame = crossed(model=2, idea=4, answer=2).assign(probability=0.5)
    failed = frame["idea"] == "i0"
    frame.loc[failed, ["answer", "probability"]] = None
    frame = frame[~(failed & frame.duplicated(["model", "idea"]))]
    models = bind_answered(st.Spec(), st.Study.from_frame(frame))
    assert list(models["answered"].cells.counts.sum(axis=0)) == [2, 6]


def test_a_topic_is_part_of_the_question_and_not_of_the_way_of_asking():
    cells = crossed(model=2, idea=4, perturbation=2)
    cells["topic"] = np.where(cells["idea"] < "i2", "a", "b")
    assert by_way_of_asking(model_of(random_study(cells))).names == ["perturbation"]


def test_reverse_keys_need_declared_options():
    frame = crossed(model=2, idea=2).assign(answer=[2, 3, 4, 5])
    with pytest.raises(st.InputError, match="options="):
        st.Study.from_frame(frame, items=pd.DataFrame({"idea": ["i0", "i1"], "reverse": [0, 1]}))


def test_unordered_options_are_one_set_in_any_order():
    frame = crossed(model=2, idea=4).assign(answer=["yes", "no"] * 4)
    items = pd.DataFrame({"idea": ["i0", "i1", "i2", "i3"], "options": ["yes|no", "no|yes"] * 2})
    (block,) = st.Study.from_frame(frame, items=items).blocks
    assert list(block.counts[:, 0]) == [1, 0] * 4


def test_a_block_has_one_label_whatever_the_spec():
    frame = crossed(model=2, idea=7, repeat=2)
    binary = frame["idea"] < "i4"
    frame["answer"] = np.where(binary, ["no", "yes"] * 14, ["1", "3"] * 14)
    items = frame[["idea"]].assign(options=np.where(binary, "no|yes", "1|2|3"))
    study = st.Study.from_frame(frame, items=items)
    assert set(bind(st.load_spec("ordinal"), study).models) < set(bind(st.Spec(), study).models)


def test_ideas_are_sampled_with_the_paraphrases_nested_in_them():
    cells = crossed(model=2, idea=6, perturbation=2)
    cells["perturbation"] += cells["idea"]
    cells["instrument"] = np.where(cells["idea"] < "i3", "a", "b")
    design = model_of(random_study(cells)).design
    assert [f.name for f in sampled_factors(design, ["idea"])] == ["perturbation", "idea"]
    assert [f.name for f in sampled_factors(design, ["perturbation"])] == ["perturbation"]


def test_generalised_shares_ignore_how_own_options_are_labelled():
    model = model_of(random_study(crossed(model=3, idea=8), **PER_IDEA))
    idea = model.design.factor_of("idea")
    # noise, idea, model, model:idea: relabelling moves variance between the last two
    draws = [
        generalised(
            np.tile(own, (50, 1)), model.design, [idea], np.random.default_rng(0), own_options=idea
        )
        for own in ([0.2, 0.1, 0.3, 0.0], [0.2, 0.0, 0.05, 0.25])
    ]
    np.testing.assert_allclose(*map(by_term(model).shares, draws))


def test_a_deterministic_prior_has_no_noise():
    study = random_study(crossed(model=3, idea=5), repeats=[1], deterministic=True)
    prior = st.prior_predictive(st.Spec(), study, draws=20)["prior"]["share"]
    assert prior.sel(term="noise").max() == 0


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_facet_may_be_named_step(tmp_path):
    study = random_study(crossed(step=4, idea=3), options=4)
    st.fit(study, scale="score", budget=10, progress=False).save(tmp_path / "fit.nc")
    assert "step" in shares_of(st.load_fit(tmp_path / "fit.nc").decomposition(), "score").index
