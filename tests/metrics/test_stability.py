import subprocess
import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from metrics.studies import counted, covered, gridded, patchy_frame, spelled, subscale
from scipy.stats import entropy
from shared_data import shared_file

from stability import InputError, Study
from stability.metrics.caveats import caveats
from stability.metrics.non_answers import non_answers
from stability.metrics.stability import agreement, consistency, describe, idea_stability, robustness
from stability.psychometrics.scores import scores

FIGURES = ["estimate", "lower", "upper"]


def binary(cells, facets=("idea", "perturbation"), **settings):
    return Study.from_frame(spelled(cells, facets), options=[0, 1], **settings)


def estimates(study):
    return describe(study).set_index("metric")["estimate"].to_dict()


def test_by_hand():
    study = binary({"ax": "00", "ay": "11", "bx": "01", "by": "01-"})
    assert list(describe(study)) == ["metric", "model", "facet", *FIGURES]
    assert set(describe(study)["model"]) == {"all"}
    found = estimates(study)
    assert found["consistency_plug_in"] == 0.5
    assert found["robustness_plug_in"] == 0.5
    assert found["agreement"] == 0.25
    assert found["consistency"] == 0  # (1 + 1 - 1 - 1) / 4: cells are not clipped


def test_a_responder_who_never_varies_scores_one():
    table = describe(binary({"ax": "00000", "ay": "00000", "bx": "11111", "by": "11111"}))
    assert (table["estimate"] == 1).all()
    assert (table["lower"] < 1).all()


def test_unanimous_levels_that_disagree_score_zero():
    found = estimates(binary({"ax": "00000", "ay": "111"}))
    assert (found["consistency"], found["robustness"], found["agreement"]) == (1, 0, 0)


def test_single_answers_give_agreement_alone_unless_deterministic():
    cells = {"ax": "0", "ay": "0", "bx": "0", "by": "1"}
    assert describe(binary(cells)).dropna()["metric"].tolist() == ["agreement"]
    assert "not estimable" in caveats(binary(cells))[0]
    declared = binary(cells, deterministic=True)
    assert consistency(declared)[FIGURES].to_numpy().tolist() == [[1, 1, 1]]
    assert estimates(declared)["robustness"] == 0.5


def test_single_answers_count_towards_agreement_only():
    study = binary({"ax": "00", "ay": "11", "az": "0", "bx": "1", "by": "11"})
    assert estimates(study)["robustness"] == 0
    assert estimates(study)["agreement"] == pytest.approx((1 / 3 + 1) / 2)
    assert "leave out the 2 of 5 cells" in caveats(study)[0]


def test_probabilities_are_not_corrected():
    p = np.array([[[0.75, 0.25], [0.25, 0.75]]])
    frame = gridded(p, ["idea", "perturbation", "answer"], "probability")
    found = estimates(Study.from_frame(frame, options=[0, 1]))
    assert found["consistency"] == pytest.approx(1 - entropy([0.75, 0.25], base=2))
    assert found["robustness"] == pytest.approx(entropy([0.75, 0.25], base=2))


def test_blocks_keep_their_own_number_of_options_and_their_own_models():
    frame = spelled({"ma": "12", "mb": "12", "nb": "11"}, ["model", "idea"])
    items = pd.DataFrame({"idea": ["a", "b"], "options": ["1|2", "1|2|3|4"]})
    table = consistency(Study.from_frame(frame, items=items), corrected=False)
    assert table["estimate"].tolist() == [0.25, 1]


def test_models_are_compared_in_one_row():
    study = binary({"ma": "00", "na": "00", "mb": "00", "nb": "11"}, ["model", "idea"])
    for table in robustness(study, "model"), agreement(study, "model"):
        assert table[["model", "facet", "estimate"]].to_numpy().tolist() == [["all", "model", 0.5]]
    assert robustness(study).empty


def test_a_role_varies_its_facets_jointly():
    cells = {"axf": "0", "axr": "1", "ayf": "0", "ayr": "1"}
    roles = {"perturbation": ["template", "order"]}
    study = binary(cells, ["idea", "template", "order"], roles=roles)
    assert agreement(study).set_index("facet")["estimate"].to_dict() == {"template": 1, "order": 0}
    assert agreement(study, "perturbation")["estimate"].item() == pytest.approx(1 / 3)


@pytest.mark.parametrize(("facet", "message"), [("tone", "Choose from"), ("idea", "different q")])
def test_unusable_facets_are_refused(facet, message):
    with pytest.raises(InputError, match=message):
        robustness(binary({"ax": "00", "ay": "11"}), facet)


def test_every_missing_figure_has_a_caveat():
    cells = {"max": "00", "may": "01", "nax": "--", "oax": "00", "pax": "00", "pay": "0"}
    study = binary(cells | {"qax": "0", "qay": "1"}, ["model", "idea", "perturbation"])
    assert robustness(study)["estimate"].isna().tolist() == [False, True, True, True, True]
    assert describe(study)["lower"].isna().all()
    text = " ".join(caveats(study))
    assert "Nothing is estimable for 'n'" in text
    assert "No metric for 'perturbation' is estimable (for 'o')" in text
    assert "Robustness to 'perturbation' is not estimable (for 'p')" in text
    assert "Consistency and robustness are not estimable for 'q'" in text
    assert "one idea gives none" in text


def test_a_complete_study_has_no_caveat():
    assert caveats(counted(np.full((10, 2, 2), 3), ["idea", "perturbation"])) == []


def test_the_least_stable_idea_comes_first():
    cells = {"ax": "00", "ay": "00", "bx": "00", "by": "11", "cx": "01", "cy": "01"}
    table = idea_stability(binary(cells))
    assert table["idea"].tolist() == ["b", "c", "a"]
    assert table.iloc[0].to_dict() == {
        "idea": "b",
        "consistency": 1,
        "robustness_perturbation": 0,
        "agreement_perturbation": 0,
    }
    assert idea_stability(binary({"a": "00", "b": "01"}, ["idea"]))["idea"].tolist() == ["b", "a"]


def test_against_loops_over_the_raw_answers():
    frame = patchy_frame(3)
    table = describe(Study.from_frame(frame, options=[1, 2, 3, 4]))
    found = table[table["model"] == "1"].set_index(["metric", "facet"])["estimate"]
    consistent, robust, agree = [], [], []
    for _, rows in frame[frame["model"] == 1].dropna().groupby(["idea", "profile"]):
        cells = [cell.to_numpy(int) for _, cell in rows.groupby("perturbation")["answer"]]
        p = np.array([np.bincount(c, minlength=5) / len(c) for c in cells if len(c) > 1])
        consistent.extend(1 - entropy(cell, base=4) for cell in p)
        if len(p) > 1:
            gap = entropy(p.mean(axis=0)) - entropy(p, axis=1).mean()
            robust.append(1 - gap / np.log(len(p)))
        if len(cells) > 1:
            agree.append(np.mean([np.equal.outer(a, b).mean() for a, b in combinations(cells, 2)]))
    assert found["consistency_plug_in", "all"] == pytest.approx(np.mean(consistent))
    assert found["robustness_plug_in", "perturbation"] == pytest.approx(np.mean(robust))
    assert found["agreement", "perturbation"] == pytest.approx(np.mean(agree))


def test_published_shares_of_items_that_change_with_order():
    frame = pd.read_parquet(shared_file("tidy/value-portrait.parquet"))
    roles = {"perturbation": ["template", "order"]}
    study = Study.from_frame(frame, options=range(1, 7), roles=roles)
    changed = 1 - agreement(study, "order").set_index("model")["estimate"]
    models = ["gpt-3.5-turbo", "gpt-4o-2024-11-20", "claude-3-opus-20240229"]
    assert changed[models].tolist() == pytest.approx([0.6609, 0.4660, 0.4340], abs=5e-5)


@pytest.mark.parametrize("ideas", [10, 30])
@pytest.mark.parametrize(("options", "alpha"), [(4, 1.0), (2, 0.2), (6, 0.05)])
def test_intervals_cover_the_mean_over_all_ideas(options, alpha, ideas):
    """Each of 1,000 models is one study, of ideas drawn from a pool whose true mean is known."""
    rng = np.random.default_rng(4)
    base = rng.dirichlet([alpha] * options, (4000, 1))
    moved = rng.beta(1, 4, (4000, 1, 1))
    pool = (1 - moved) * base + moved * rng.dirichlet([alpha] * options, (4000, 2))
    within = entropy(pool, axis=2, base=2).mean()
    truths = {
        "consistency": 1 - within / np.log2(options),
        "robustness": 1 - (entropy(pool.mean(axis=1), axis=1, base=2).mean() - within),
        "agreement": (pool[:, 0] * pool[:, 1]).sum(axis=1).mean(),
    }
    counts = rng.multinomial(10, pool[rng.integers(len(pool), size=(1000, ideas))])
    table = describe(counted(counts, ["model", "idea", "perturbation"]))
    for name, truth in truths.items():
        rows = table[table["metric"] == name]
        print(f"= {options=} {alpha=} {ideas=}: {name} {truth:.2f}, {covered(rows, truth):.1%}")
        assert covered(rows, truth) >= 0.93
        # Near a bound an interval can miss on one side only, so width is the fair upper check.
        assert (rows["upper"] - rows["lower"]).median() < 1.5 * 3.92 * rows["estimate"].std()


@pytest.mark.parametrize("large", ["idea", "profile", "model"])
def test_memory_follows_the_cells_not_the_grid(large):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(
        {name: rng.integers(3000, size=90_000).repeat(2) for name in ("idea", "profile")}
    ).assign(model=0, answer=rng.integers(6, size=180_000))
    frame[large] = np.arange(180_000) // 6
    study = Study.from_frame(frame, options=range(6), items=subscale(frame["idea"].unique()))
    assert len(study.blocks[0]) > 89_000
    tracemalloc.start()
    try:
        for summarise in describe, idea_stability, non_answers, scores:
            assert len(summarise(study))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200e6  # a single 30,000 × 3,000 table of floats takes 720 MB


def test_metrics_import_nothing_heavy():
    code = (
        "import sys; from stability import describe, non_answers, run_dependence, scores;"
        "print(*{'scipy.stats', 'pymc', 'arviz', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
