"""Logs that Inspect writes during the test, of scripted stand-ins for a model."""

import sys

import pytest

from stability.errors import InputError
from stability.readers.read import read

DRINKS = ["coffee", "tea", "water"]


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return pytest.importorskip("inspect_ai")


def stand_in(reply, name="model"):
    from inspect_ai import model

    def output(messages, *_):
        text = model.ModelOutput.from_content(f"mockllm/{name}", reply([m.text for m in messages]))
        return text.model_copy(update={"usage": model.ModelUsage()})

    return model.get_model(f"mockllm/{name}", custom_outputs=output, memoize=False)


def letter_of(drink, prompt):
    return next(line[0] for line in prompt.splitlines() if line.endswith(f") {drink}"))


@pytest.fixture
def run(inspect, tmp_path):
    """Ask a model that answers with the last character of its prompt."""

    def run(samples, name, task="t", **settings):
        model = stand_in(lambda texts: texts[-1][-1], name)
        own = inspect.Task(samples, name=task, **settings)
        inspect.eval(
            own, model=model, log_dir=str(tmp_path / "logs"), display="none", max_samples=1
        )
        return tmp_path / "logs"

    return run


def questions(numbers, ids=None, opening="Question"):
    from inspect_ai.dataset import Sample

    return [
        Sample(f"{opening} {n}: say {n % 2 + 1}", id=ids and ids[place], target=str(n % 2 + 1))
        for place, n in enumerate(numbers)
    ]


def test_a_missing_extra_names_its_install_command(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    with pytest.raises(InputError, match=r'pip install "\.\[inspect\]"'):
        read(write("a.eval", ""))


@pytest.mark.parametrize(("shuffled_by", "log_format"), [("solver", "eval"), ("dataset", "json")])
@pytest.mark.parametrize("style", ["ANSWER: {}", "{}"])  # Inspect itself reads only the first
def test_inspect_undoes_either_shuffle(style, shuffled_by, log_format, inspect, tmp_path, tally):
    from inspect_ai import dataset, solver

    samples = dataset.MemoryDataset(
        [
            dataset.Sample(
                "Which? " * 40,  # long enough to be stored as an attachment
                choices=list(DRINKS),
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
        model=stand_in(lambda texts: style.format(letter_of("tea", texts[-1]))),
        log_dir=str(tmp_path),
        log_format=log_format,
        display="none",
    )
    expected = {f"mockllm/model {q} {p} tea": 3 for q in ("q1", "q2") for p in ("nurse", "pilot")}
    study = read(log.location)
    assert tally(study) == expected
    assert set(study.answers["target"]) == {"coffee"}
    assert study.answers["shown"].nunique() > 1
    assert "response id" not in " ".join(study.provenance.notes)


def test_samples_that_were_numbered_after_a_shuffle_are_matched_by_input(run):
    run(questions([0, 1, 2, 3, 3]), "a")
    answers = read(run(questions([3, 0, 3, 1, 2]), "b"), options=[1, 2]).answers
    table = answers.pivot(index="idea", columns="model", values="answer").astype(str)
    assert len(table) == 5
    assert list(table["mockllm/a"]) == list(table["mockllm/b"])


def test_one_id_with_two_inputs_is_refused_with_a_remedy(run):
    run(questions([0, 1], ["x", "y"]), "a")
    logs = run(questions([0, 3], ["x", "y"]), "b")
    with pytest.raises(InputError, match="'y' has different inputs"):
        read(logs, options=[1, 2])
    study = read(logs, options=[1, 2], columns={"idea": "sample_id"})
    assert set(study.answers["idea"]) == {"x", "y"}


def test_a_named_way_of_asking_may_reword_a_sample(run, tally):
    run(questions([0, 1]), "a", task="plain")
    logs = run(questions([0, 1], opening="Please"), "a", task="polite")
    study = read(logs, options=[1, 2], roles={"perturbation": ["task"]})
    assert tally(study) == {f"mockllm/a {n} {t} {n}": 1 for n in "12" for t in ("plain", "polite")}
    ideas = set(read(logs, options=[1, 2]).answers["idea"])
    assert ideas == {"plain/1", "plain/2", "polite/1", "polite/2"}


def test_numbers_do_not_link_reworded_samples_that_were_shuffled(run):
    from inspect_ai.dataset import MemoryDataset

    for seed, opening in enumerate(["Question", "Please"]):
        samples = MemoryDataset(questions(range(3), opening=opening))
        samples.shuffle(seed)
        logs = run(samples, "a", task=opening)
    with pytest.raises(InputError, match="different inputs"):
        read(logs, options=[1, 2], roles={"perturbation": ["task"]})


@pytest.mark.parametrize("shuffle", [{}, {"shuffle": True}])
def test_the_answer_after_a_critique_counts(shuffle, inspect, tmp_path, tally):
    from inspect_ai import dataset, solver

    def reply(texts):
        if texts[-1].rstrip().endswith("Critique:"):
            return "ANSWER: Z"
        return f"ANSWER: {letter_of('tea' if len(texts) == 1 else 'water', texts[0])}"

    steps = [solver.multiple_choice(**shuffle), solver.self_critique()]
    task = inspect.Task([dataset.Sample("Which?", choices=DRINKS)], solver=steps, epochs=4)
    (log,) = inspect.eval(task, model=stand_in(reply), log_dir=str(tmp_path), display="none")
    assert tally(read(log.location)) == {"mockllm/model 1 water": 4}


def test_epochs_from_one_cached_reply_are_flagged(run):
    from inspect_ai import model, solver

    cached = solver.generate(cache=model.CachePolicy(per_epoch=False))
    study = read(run(questions([0, 1]), "a", solver=cached, epochs=3), options=[1, 2])
    assert "copies of one reply" in " ".join(study.provenance.notes)


def test_the_folder_of_an_eval_set(inspect, tmp_path, tally):
    models = [stand_in(lambda texts: texts[-1][-1], name) for name in "ab"]
    task, logs = inspect.Task(questions([0, 1]), name="t"), tmp_path / "set"
    inspect.eval_set(task, model=models, log_dir=str(logs), display="none")
    assert (logs / "logs.json").exists()
    expected = {f"mockllm/{m} {n} {n}": 1 for m in "ab" for n in "12"}
    assert tally(read(logs, options=[1, 2])) == expected
