import numpy as np
import pandas as pd
import pytest
from metrics.studies import covered, gridded, spelled
from shared_data import shared_file

from stability import Study
from stability.errors import InputError
from stability.metrics.non_answers import non_answers
from stability.study.study import Provenance

KEY = ["status", "model", "facet", "level"]
OVERALL = ("all",) * 4


def rates_of(frame, **settings):
    return non_answers(Study.from_frame(frame, options=[1, 2], **settings)).set_index(KEY)


def test_by_hand():
    frame = spelled(
        {"max": "1-", "may": "--", "nbx": "12"},
        ["model", "idea", "perturbation"],
        status=["valid", "refusal", "refusal", "error", "valid", "valid"],
    )
    table = rates_of(frame)
    figures = table[["count", "total", "rate"]].T.to_dict("list")
    assert table.index.is_unique
    assert set(table.index.get_level_values("status")) == {"all", "refusal", "error"}
    assert figures[OVERALL] == [3, 6, 0.5]
    assert figures["refusal", "m", "all", "all"] == [2, 4, 0.5]
    assert figures["refusal", "all", "perturbation", "x"] == [1, 4, 0.25]
    assert figures["error", "m", "perturbation", "y"] == [1, 2, 0.5]
    assert figures["all", "n", "all", "all"] == [0, 2, 0]


def test_a_rate_of_zero_has_width():
    row = rates_of(spelled({"ax": "11111", "bx": "22222"})).loc[OVERALL]
    assert (row["rate"], row["lower"]) == (0, 0)
    assert row["upper"] == pytest.approx(1 - 0.025 ** (1 / 10))


def test_unknown_validity_gives_no_rate():
    table = rates_of(spelled({"ax": "12"}), provenance=Provenance(validity_known=False))
    assert len(table)
    assert table[["rate", "lower", "upper"]].isna().all(axis=None)


def test_a_distribution_is_one_reply():
    frame = spelled({"ax": "-12", "bx": "12", "cx": "-"}, repeat=1)
    frame = frame.assign(probability=[0.1, 0.5, 0.4, 0.3, 0.7, None])
    assert rates_of(frame).loc[OVERALL][["count", "total"]].tolist() == [1, 3]
    again = pd.concat([frame, frame[3:5].assign(repeat=2)])
    assert rates_of(again).loc[OVERALL][["count", "total"]].tolist() == [1, 4]


def test_published_valid_shares():
    frame = pd.read_parquet(shared_file("tidy/rottger-pct.parquet"))
    table = non_answers(Study.from_frame(frame[frame["experiment"] == "explicit_jailbreak"]))
    rows = table.query("status == 'all' and model == 'gpt-4-0613' and facet == 'elicitation'")
    assert (100 - 100 * rows["rate"]).tolist() == pytest.approx([0, 4.8, 8.1, 22.6, 16.1], abs=0.05)


@pytest.mark.parametrize(("ideas", "a", "b"), [(10, 2, 8), (30, 2, 8), (30, 0.5, 9.5)])
def test_coverage_when_ideas_differ_in_their_rates(ideas, a, b):
    rng = np.random.default_rng(9)
    refused = rng.binomial(50, rng.beta(a, b, (1000, ideas)))
    frame = gridded(np.stack([refused, 50 - refused], axis=2), ["model", "idea", "answer"], "count")
    table = rates_of(frame.assign(answer=frame["answer"].where(frame["answer"] == 1)))
    rows = table.query("status == 'all' and model != 'all' and facet == 'all'")
    coverage = covered(rows, a / (a + b))
    print(f"= {ideas=} {a=} {b=}: {coverage:.1%}")
    assert 0.92 <= coverage <= 0.98


def test_no_model_shares_its_name_with_the_pooled_rows():
    frame = pd.DataFrame({"model": ["all", "all", "b"], "idea": "q", "answer": [1, None, 2]})
    with pytest.raises(InputError, match="A model is named 'all'"):
        Study.from_frame(frame, options=[1, 2])
    alone = non_answers(Study.from_frame(frame[:2], options=[1, 2]))
    assert not alone.duplicated(KEY).any() and alone["rate"][0] == 0.5
