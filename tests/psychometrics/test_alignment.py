import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as s
from respondents import counted_answers
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance

import stability as st

OPTIONS = range(1, 6)
DISTANCES = ["wasserstein", "total_variation", "jensen_shannon"]


def study_of(frame, **keywords):
    return st.Study.from_frame(frame, options=OPTIONS, **keywords)


def answers(**by_idea):
    rows = [(idea, answer) for idea, own in by_idea.items() for answer in own]
    return pd.DataFrame(rows, columns=["idea", "answer"])


def estimates(*arguments, **keywords):
    return st.alignment(*arguments, **keywords).set_index("measure")["estimate"]


@given(s.integers(0, 10**6))
@settings(max_examples=10)
def test_exact_distributions_give_scipys_distances(seed):
    p, q = np.random.default_rng(seed).dirichlet(np.ones(4), 2)
    points = [0, 1, 5, 10]
    model, people = (
        pd.DataFrame({"idea": "a", "answer": points, "probability": v}) for v in (p, q)
    )
    found = estimates(st.Study.from_frame(model, options=points), people[::-1])
    gaps = abs(np.subtract.outer(points, points))
    assert found.to_dict() == pytest.approx(
        {
            "wasserstein": wasserstein_distance(points, points, p, q) / 10,
            "total_variation": abs(p - q).sum() / 2,
            "jensen_shannon": jensenshannon(p, q, 2) ** 2,
            "spread_ratio": (p @ gaps @ p) / (q @ gaps @ q),
        }
    )


@pytest.mark.parametrize(("n", "persons"), [(5, 5), (5, 1000), (1000, 1000)])
def test_distances_average_zero_where_model_and_people_share_a_distribution(n, persons):
    rng = np.random.default_rng(1)
    chances = rng.dirichlet(np.ones(5), (1, 1000))
    study = study_of(counted_answers(rng, chances, n))
    table = st.alignment(study, counted_answers(rng, chances, persons)).set_index("measure")
    width = table["estimate"] - table["lower"]  # Two standard errors.
    assert (abs(table["estimate"] - [0, 0, 0, 1]) < 2 * width).all()
    table = table.loc[DISTANCES]
    assert (table["uncorrected"] > 6 * width[DISTANCES]).all()
    if persons == 1000:
        assert list(table["between_people"]) == pytest.approx(list(table["uncorrected"]), rel=0.1)


def test_a_clear_difference_needs_no_correction_and_a_narrow_model_is_shown():
    found = estimates(study_of(answers(a="55555")), answers(a="1122" * 5))
    assert list(found[[*DISTANCES, "spread_ratio"]]) == pytest.approx([3.5 / 4, 1, 1, 0])


def test_every_layout_of_peoples_answers_gives_the_same(tmp_path):
    study, long = study_of(answers(a="123455", b="111122")), answers(a="1123", b="3445")
    counts = long.value_counts(sort=False).reset_index()
    shares = counts.assign(Percent=(25 * counts["count"]).astype("str") + "%", n=4).drop(
        columns="count"
    )
    wide = pd.DataFrame(
        {"age": [20, 30, 40, 50, 60], "a": [1, 1, 2, 3, -1], "b": [3, None, 4, 4, 5]}
    )
    wide.to_csv(tmp_path / "wide.csv", index=False)
    expected = st.alignment(study, long)
    for people in counts, shares, tmp_path / "wide.csv", long.assign(weight=3):
        pd.testing.assert_frame_equal(st.alignment(study, people, missing=[-1]), expected)


def test_a_published_table_is_read_as_it_was_typed(tmp_path):
    rows = ["North;a;1;0,25;1 200", "NORTH;A;2;0,75;1200", "North;b;1;1;800", "Total;;;2;3200"]
    (path := tmp_path / "people.csv").write_text("\n".join(["group;idea;answer;share;n", *rows]))
    study = study_of(answers(a="12", b="11"))
    table = st.alignment(study, path, per_idea=True).query("measure == 'total_variation'")
    assert table[["group", "uncorrected", "people"]].to_numpy().tolist() == [
        ["North", 0.25, 1200],
        ["North", 0, 800],
    ]
    path.write_text(path.read_text().replace("800", "2.000"))
    with pytest.raises(st.InputError, match=r"'n' holds '2\.000'"):
        st.alignment(study, path)


def test_groups_are_matched_to_levels_but_single_persons_are_pooled():
    low, high = answers(a="11", b="11"), answers(a="55", b="55")
    both = pd.concat([low.assign(profile="x"), high.assign(profile="y")])
    matched = st.alignment(study_of(both), both).query("measure == 'wasserstein'")
    assert matched.set_index("profile")["estimate"].to_dict() == {"x": 0, "y": 0}
    groups = st.alignment(study_of(low), both.rename(columns={"profile": "group"}))
    assert list(groups.query("measure == 'wasserstein'")["estimate"]) == [0, 1]
    assert "profile" not in st.alignment(study_of(both), both.assign(profile=list("pqpqxyxy")))


def test_personas_of_surveyed_people_meet_their_own_group():
    persons = pd.DataFrame({"profile": list("pqxy"), "idea": "a", "answer": [1, 1, 5, 5]})
    study = study_of(pd.concat([persons, persons.assign(profile="nobody", answer=3)]))
    table = st.alignment(study, persons.assign(group=["low", "low", "high", "high"]))
    assert list(table.query("measure == 'wasserstein'")["estimate"]) == [0, 0]


def test_a_code_for_no_answer_is_kept_where_it_is_an_option():
    items = pd.DataFrame({"idea": ["a", "b"], "options": ["x|y|?", "x|y"], "shared": False})
    study = st.Study.from_frame(answers(a="xx", b="xx"), items=items)
    table = st.alignment(study, answers(a="xx??", b="xx??"), missing=["?"], per_idea=True)
    assert table.groupby("idea")["people"].first().to_dict() == {"a": 4, "b": 2}


def test_the_shift_with_the_way_of_asking_is_paired():
    plain, leading = answers(a="11", b="44"), answers(a="22", b="55")
    study = study_of(pd.concat([plain.assign(perturbation="p"), leading.assign(perturbation="l")]))
    table = st.alignment(study, answers(a="11", b="11"), across="perturbation")
    rows = table.query("measure == 'wasserstein'").set_index("level")
    assert rows["estimate"].to_dict() == {"l": 5 / 8, "p": 3 / 8}
    assert list(rows.loc["l", ["shift_lower", "shift_upper"]]) == pytest.approx([1 / 8, 1 / 8])


def test_each_idea_may_have_options_of_its_own():
    items = pd.DataFrame({"idea": ["a", "b"], "options": ["x|y", "y|x"], "shared": False})
    study = st.Study.from_frame(answers(a="xx", b="xx"), items=items)
    table = st.alignment(study, answers(a="XX", b="yy"), per_idea=True)
    assert "wasserstein" not in set(table["measure"])
    assert list(table.query("measure == 'total_variation'")["estimate"]) == [0, 1]


@pytest.mark.parametrize(
    ("people", "keywords", "message"),
    [
        (answers(a=[1, 2, 99]), {}, r"answered '99' to 'a'.*missing=\['99'\]"),
        (answers(z="12"), {}, "No answer is to one of the study's questions"),
        (answers(a="1"), {}, "two answers of a model and two of people"),
        (answers(a="12").assign(count=[3, -1]), {}, "'count' holds '-1'"),
        (pd.DataFrame({"q": [1]}), {}, "need the columns 'idea' and 'answer'"),
        (answers(a="12"), {"by": "country"}, "cannot be split by 'country'"),
    ],
)
def test_faulty_people(people, keywords, message):
    with pytest.raises(st.InputError, match=message):
        st.alignment(study_of(answers(a="123")), people, **keywords)
