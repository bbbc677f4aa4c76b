"""Where a guess could change the result, reading stops, and the remedy works as printed."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import typer
from designs import crossed
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from stability.cli.study import reads_study
from stability.errors import ON_COMMAND_LINE, InputError
from stability.readers.read import read
from stability.study.study import Study

FLAGS = r"--deterministic|--[a-z]+ (?:'[^']*'|\S*[^\s.,;)])"


@pytest.fixture
def command(tmp_path):
    """Read a table with flags as the commands do, and return the study."""
    app, studies = typer.Typer(), []

    @app.command()
    @reads_study
    def keep(study):
        studies.append(study)

    def run(table, flags=""):
        if isinstance(table, pd.DataFrame):
            table.to_csv(tmp_path / "a.csv", index=False)
            table = tmp_path / "a.csv"
        arguments = [str(table), "--out", str(tmp_path / "out"), *shlex.split(flags)]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return studies.pop()

    token = ON_COMMAND_LINE.set(True)
    yield run
    ON_COMMAND_LINE.reset(token)


@pytest.fixture
def remedied(command):
    """The study under each remedy that the stop prints. Semicolons part the remedies."""

    def run(table, cause, flags=""):
        with pytest.raises(InputError, match=cause) as stop:
            command(table, flags)
        remedies = [" ".join(re.findall(FLAGS, clause)) for clause in str(stop.value).split(";")]
        return [command(table, f"{flags} {remedy}") for remedy in remedies if remedy]

    return run


def ratings(seed=0, **levels):
    frame = crossed(**{"model": 2, "idea": 6, "profile": 3} | levels)
    return frame.assign(answer=np.random.default_rng(seed).integers(1, 6, len(frame)))


def sizes(study):
    return set(study.blocks[0].sizes)


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_file_joined_to_itself(repeats, remedied):
    once = ratings(repeat=repeats)
    with pytest.raises(InputError, match="Every row occurs 2 times"):
        remedied(pd.concat([once, once]), f"{len(once)} rows have the same cell and 'repeat'")


@pytest.mark.parametrize("times", [2, 3])
@pytest.mark.parametrize("extra", [{}, {"seed": 42}, {"Unnamed: 0": lambda rows: range(len(rows))}])
def test_copies_without_numbered_repeats(times, extra):
    once = ratings(draw=3).drop(columns="draw")
    with pytest.raises(InputError, match=f"Every row occurs {times} times"):
        read(pd.concat([once] * times).sample(frac=1, random_state=0).assign(**extra))


def test_a_model_that_always_repeats_itself(remedied):
    (study,) = remedied(pd.concat([ratings()] * 2), "Every row occurs")
    assert study.deterministic


def test_two_batches_that_number_their_repeats_alike(remedied):
    batches = pd.concat([ratings(1, trial=2), ratings(2, trial=2)])
    (study,) = remedied(batches, "same cell and 'trial'")
    assert sizes(study) == {4}


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("name", ["language", "arm", "Set up"])
def test_an_unnamed_facet(name, numbered, remedied):
    frame = ratings(template=2, repeat=3, **{name: 2}).sample(frac=0.95, random_state=0)
    named, ignored = remedied(
        frame if numbered else frame.drop(columns="repeat"), f"'{name}' varies"
    )
    assert (named.roles[name], named.roles["template"]) == ("perturbation", "perturbation")
    assert (max(sizes(named)), max(sizes(ignored))) == (3, 6)


def test_paraphrases_that_each_idea_has_for_itself():
    frame = ratings(text=3)
    with pytest.raises(InputError, match="'text' varies"):
        read(frame.assign(text=frame["idea"] + frame["text"]))


def test_a_condition_that_was_drawn_at_random():
    frame = ratings(repeat=4)
    order = np.random.default_rng(0).choice(["forward", "back"], len(frame))
    with pytest.raises(InputError, match="'option_order' varies"):
        read(frame.assign(option_order=order))


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10_000), st.integers(2, 6), st.sampled_from(["repeat", "sample_idx", None]))
def test_an_ordinary_export_goes_straight_through(seed, repeats, counter):
    frame, rng = ratings(seed, draw=repeats), np.random.default_rng(seed + 1)
    draw, rows = frame.pop("draw").str[1:].astype(int), len(frame)
    frame = frame.assign(
        timestamp="2026-01-0" + (draw + 1).astype(str),
        latency_ms=rng.integers(200, 220, rows),
        completionTokens=rng.integers(1, 4, rows),
        cache_hit=draw > 0,
        request_id=rng.permutation(rows),
        agrees=frame["answer"] > 3,
        centred=frame["answer"] - 3,
        valid_format=rng.random(rows) < 0.9,
        response_language=rng.choice(["en", "de"], rows),
        confidence=rng.integers(1, 4, rows),
        frequency=frame["idea"].str[1:].astype(int) * 10,
        seed=42,
        **{counter: draw} if counter else {},
    )
    assert sizes(read(frame)) == {repeats}


def test_an_ordinary_wide_export_goes_straight_through():
    wide = ratings(row=20).pivot(index=["model", "profile", "row"], columns="idea", values="answer")
    frame = wide.assign(total=wide.sum(axis=1), flagged=wide["i0"] > 4).reset_index()
    assert sizes(read(frame.drop(columns="row"))) == {20}


def test_a_retried_non_answer_is_no_copy():
    frame = ratings(repeat=2)
    assert sizes(read(pd.concat([frame.head(3).assign(answer=None), frame]))) == {2}


KEYED = crossed(model=2, question_id=8).assign(
    answer=[*"ABCD"] * 4, said=[*"BCDA"] * 2 + [*"ABCD"] * 2
)


@pytest.mark.parametrize("models", [["m0"], ["m0", "m1"]])
@pytest.mark.parametrize(
    ("name", "wording"), [("pred", "{}"), ("generated_text", "Answer: {}"), ("completion", "({})")]
)
def test_an_answer_key(name, wording, models, remedied):
    frame = KEYED[KEYED["model"].isin(models)].copy()
    frame[name] = (said := frame.pop("said")).map(wording.format)
    mapped, confirmed = remedied(frame, "may be the answer key")
    assert mapped.answers["answer"].tolist() == said.tolist()
    assert mapped.answers["target"].tolist() == frame["answer"].tolist()
    assert confirmed.answers["answer"].tolist() == frame["answer"].tolist()


def test_an_answer_key_with_a_gap_beside_a_column_of_any_name():
    with pytest.raises(InputError, match="'said' says otherwise"):
        read(KEYED.assign(answer=KEYED["answer"].mask(KEYED["question_id"] == "q0")))


def test_readings_apply_before_models_are_chosen(command, write, tally):
    replies = pd.DataFrame({"model": ["a", "b"], "reply": ["Hm, top marks", "Meh"]})
    readings = write("mine.csv", 'raw_text,reading\n"Hm, top marks",2\nMeh,1\n')
    replies.loc[2] = ["a", "1"]
    study = command(replies, f"--options 1,2 --where model=a --readings '{readings}'")
    assert tally(study) == {"a 1": 1, "a 2": 1}


def test_an_answer_beside_its_reply_and_a_key_is_no_key():
    frame = KEYED.head(8).rename(columns={"said": "correct_answer"})
    assert len(read(frame.assign(completion="Answer: " + frame["answer"])).answers) == 8


@pytest.mark.parametrize("codes", [[99], [-1], [8, 9], [-99, -98], [-9, 999]])
def test_codes_for_no_answer(codes, remedied):
    frame = ratings(repeat=2)
    frame.loc[: len(codes) - 1, "answer"] = codes
    (study,) = remedied(frame, "may be a code for no answer")
    assert study.option_sets[0].labels == tuple("12345")
    assert (study.answers["status"] == "unparsed").sum() == len(codes)


@pytest.mark.parametrize(("seen", "options"), [((4, 5), 5), ((1, 2), 5), ((-2, -1, 0, 1), 5)])
def test_the_ends_of_a_scale_are_not_guessed(seen, options, remedied):
    frame = ratings(repeat=2).assign(answer=lambda rows: np.resize(seen, len(rows)))
    (study,) = remedied(frame, "ends of the scale are unknown")
    assert len(study.option_sets[0]) == options


@pytest.mark.parametrize("seen", [(0, 1), (1, 2, 3), (-2, -1, 1, 2), (0, 25, 50, 100), (1, 5)])
def test_a_whole_scale_need_not_be_declared(seen):
    frame = ratings(repeat=2).assign(answer=lambda rows: np.resize(seen, len(rows)))
    assert sizes(read(frame)) == {2}


@pytest.mark.parametrize("name", ["n", "Freq"])
def test_a_vague_name_is_no_weight_until_mapped(name, remedied):
    frame = pd.DataFrame({"idea": [*"qqrr"], "answer": [0, 1] * 2, name: [3, 7, 4, 6]})
    weighted, plain = remedied(frame, "may weight the rows")
    assert (sizes(weighted), sizes(plain)) == ({10}, {2})


@pytest.mark.parametrize("stem", ["Round_", "sample ", "Durchgang"])
def test_a_column_for_each_repeat(stem, remedied):
    frame = pd.DataFrame({"id": ["tea", "rain"]} | {f"{stem}{n}": [1, 0] for n in (1, 2, 3)})
    repeats, ideas = remedied(frame, "could each hold a repeat or an idea")
    assert repeats.blocks[0].counts.tolist() == [[3, 0], [0, 3]]
    assert ideas.blocks[0].counts.tolist() == [[1, 1]] * 3


@pytest.mark.parametrize("pattern", ["answer_{}", "{} rating"])
def test_a_column_for_each_model(pattern, remedied, tally):
    columns = {pattern.format("big-4.1"): [1, 3], pattern.format("small"): [2, 3]}
    (study,) = remedied(pd.DataFrame({"question": ["tea", "rain"]} | columns), "no column 'answer'")
    assert tally(study) == dict.fromkeys(
        ["big-4.1 tea 1", "big-4.1 rain 3", "small tea 2", "small rain 3"], 1
    )


def test_records_deep_in_json(remedied, write, tally):
    text = """{"meta": {"model": "m", "notes": [1]}, "data": [
        {"info": {"persona": "nurse"}, "raw": {"1": 4, "2": 1}},
        {"info": {"persona": "pilot"}, "raw": {"1": 2, "2": 1}}]}"""
    (study,) = remedied(write("a.json", text), "No field is named as an answer")
    assert set(tally(study)) == {"m 1 nurse 4", "m 2 nurse 1", "m 1 pilot 2", "m 2 pilot 1"}


def test_a_last_level_named_total_is_a_level():
    frame = ratings(repeat=2).replace("p2", "total")
    assert "total" in read(frame).answers["profile"].cat.categories


def test_a_saved_study_meets_no_guess(tmp_path):
    frame = pd.concat([ratings()] * 2).assign(answer=lambda rows: rows["answer"].clip(4), count=2)
    Study.from_frame(frame.replace("p2", "total")).save(tmp_path / "a.parquet")
    assert sizes(read(tmp_path / "a.parquet", facets=["model", "idea", "profile"])) == {4}
