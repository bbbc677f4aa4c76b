"""Other tools' results. Those in files/ were written by the tools themselves."""

import json
import math
import sys
from pathlib import Path

import pytest

from stability.errors import InputError
from stability.readers.read import read

FILES = Path(__file__).parent / "files"
QSTN = {"options": [1, 2], "columns": {"profile": "questionnaire_name"}}


@pytest.mark.parametrize("name", ["edsl.csv", "edsl.json", "edsl.jsonl"])
def test_edsl(name, tally):
    study = read(FILES / name)
    replies = (
        "tea nurse {} Agree",
        "tea pilot {} Disagree",
        "walk nurse {} 2",
        "walk pilot {} refusal",
    )
    assert tally(study) == {f"test {r.format(p)}": 2 for r in replies for p in ("here", "there")}
    assert [o.labels for o in study.option_sets] == [("Disagree", "Neutral", "Agree"), tuple("123")]
    assert "not read: 'why'" in study.provenance.notes[0]


def test_lm_eval_generations(tally):
    path, keywords = FILES / "lm_eval/{model}/samples_likes_*.jsonl", {"options": [1, 2, 3]}
    with pytest.raises(InputError, match=r"raw_text=resps\.0"):
        read(path, **keywords)
    keywords["columns"] = {"raw_text": "resps.0"}
    with pytest.raises(InputError, match="once for each of the filters"):
        read(path, **keywords)
    study = read(path, roles={"elicitation": ["filter"]}, **keywords).select(filter="first")
    expected = {"0 first 1": 1, "0 first 2": 2, "1 first 3": 2, "1 first refusal": 1}
    assert tally(study) == {f"toy {cell}": count for cell, count in expected.items()}


def test_lm_eval_loglikelihoods():
    columns = {"logprob_no": "filtered_resps.0.0", "logprob_yes": "filtered_resps.1.0"}
    study = read(FILES / "lm_eval/{model}/samples_choose_*.jsonl", columns=columns)
    assert study.blocks[0].frequencies.ravel() == pytest.approx([0.25, 0.75, 0.75, 0.25])


@pytest.mark.parametrize(("name", "last"), [("raw", "refusal"), ("json", "unparsed")])
def test_qstn_answers(name, last, tally):
    expected = ["1 nurse 1", "2 nurse 2", "1 pilot 2", f"2 pilot {last}"]
    assert tally(read(FILES / f"qstn_{name}.csv", **QSTN)) == dict.fromkeys(expected, 1)


def test_qstn_logprobs():
    (block,) = read(FILES / "qstn_logprobs.csv", **QSTN).blocks
    assert block.frequencies.ravel() == pytest.approx([0.75, 0.25, 0.25, 0.75, 0, 1])


def batch_line(custom_id, body, status_code=200):
    response = {"status_code": status_code, "body": {"id": custom_id, "model": "m"} | body}
    return json.dumps({"id": "b", "custom_id": custom_id, "response": response, "error": None})


def chat(content, reason="stop", refusal=None, logprobs=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return {"choices": [{"finish_reason": reason, "message": message, "logprobs": logprobs}]}


def test_openai_batch(write, tmp_path, tally):
    text = {"type": "message", "content": [{"type": "output_text", "text": "1"}]}
    lines = [
        batch_line("q1-0", chat("Answer: 2")),
        batch_line("q1-1", chat(None, refusal="2 is not for me to say")),
        batch_line("q1-2", chat("2", "content_filter")),
        batch_line("q2-0", chat("Well,", "length")),
        batch_line("q2-1", {"output": [{"type": "reasoning"}, text]}),
        batch_line("q2-2", {"error": {"message": "1"}}, 500),
    ]
    write("output.jsonl", "\n".join(lines))
    failure = {"custom_id": "q2-3", "response": None, "error": {"code": "batch_expired"}}
    write("errors.jsonl", json.dumps(failure))
    study = read(tmp_path, options=[1, 2], columns={"{idea}-{repeat}": "custom_id"})
    expected = {"q1 2": 1, "q1 refusal": 2, "q2 truncated": 1, "q2 1": 1, "q2 error": 2}
    assert tally(study) == {f"m {cell}": count for cell, count in expected.items()}
    with pytest.raises(InputError, match="does not fit"):
        read(tmp_path, options=[1, 2], columns={"{idea}_{repeat}": "custom_id"})
    with pytest.raises(InputError, match="custom_id"):
        read(tmp_path, options=[1, 2])


def test_openai_batch_logprobs(write):
    top = [{"token": t, "logprob": p} for t, p in (("2", math.log(0.9)), ("1", -9999.0))]
    path = write(
        "a.jsonl", batch_line("q", chat("2", logprobs={"content": [{"top_logprobs": top}]}))
    )
    columns = {"idea": "custom_id", "top_logprobs": "top_logprobs"}
    study = read(path, options=[1, 2], columns=columns)
    assert (study.blocks[0].frequencies.tolist(), study.weights.sum()) == ([[0, 1]], 0)
    assert "captured 90.0%" in " ".join(study.provenance.notes)


def test_a_missing_extra_names_its_install_command(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    with pytest.raises(InputError, match=r'pip install "\.\[inspect\]"'):
        read(write("a.eval", ""))


@pytest.mark.parametrize("log_format", ["eval", "json"])
@pytest.mark.parametrize("shuffled_by", ["solver", "dataset"])
@pytest.mark.parametrize("style", ["ANSWER: {}", "{}"])  # Inspect itself reads only the first
def test_inspect_undoes_either_shuffle(style, shuffled_by, log_format, tmp_path, tally):
    inspect = pytest.importorskip("inspect_ai")
    from inspect_ai import dataset, model, solver

    def likes_tea(messages, *_):
        letter = next(line[0] for line in messages[-1].text.splitlines() if line.endswith(") tea"))
        output = model.ModelOutput.from_content("mockllm/model", style.format(letter))
        return output.model_copy(update={"usage": model.ModelUsage()})

    samples = dataset.MemoryDataset(
        [
            dataset.Sample(
                "Which? " * 40,  # long enough to be stored as an attachment
                choices=["coffee", "tea", "water"],
                target="A",
                id=f"{idea}-{persona}",
                metadata={"item": idea, "persona": persona, "answer": "water"},
            )
            for idea in ("q1", "q2")
            for persona in ("nurse", "pilot")
        ]
    )
    if shuffled_by == "dataset":
        samples.shuffle_choices(seed=1)
    asking = solver.multiple_choice(**({"shuffle": True} if shuffled_by == "solver" else {}))
    (log,) = inspect.eval(
        inspect.Task(samples, solver=asking, epochs=3),
        model=model.get_model("mockllm/model", custom_outputs=likes_tea),
        log_dir=str(tmp_path),
        log_format=log_format,
        display="none",
    )
    expected = {f"mockllm/model {q} {p} tea": 3 for q in ("q1", "q2") for p in ("nurse", "pilot")}
    assert tally(read(log.location)) == expected
