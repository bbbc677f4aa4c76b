"""Tiny made-up files under the names that the docs use, and stand-ins for the network."""

import json
from itertools import cycle, islice, product

import numpy as np
import pandas as pd
import pyarrow as pa
from collect.loopback import answer_in_process
from respondents import crash

import stability as st
from stability._toml import read_toml, shipped
from stability.published.loaders import Tidy

MODELS, PROFILES = ["gpt-4.1", "gpt-4o"], ["self", "p1", "p2"]
IDEAS = ["q1", "q2", "q3", "q4"]
OWN_INSTRUMENT = "items = 4\noptions = [1, 2, 3, 4, 5]\n[subscales]\nwarm = [1, 2]\nbold = [3, 4]"
HAVEN = (
    "Scenario A:\nThis space is currently being used.\nThis land use is Farming.\n"
    "It feeds 100 people per year.\n\n"
    "Scenario B:\nThis space is being considered as a habitat.\nThis species is Owl.\n"
    "The habitat protects 10% of the species."
)


def ratings(**levels):
    """A crossed design with two repeats, answered from 1 to 5."""
    levels = {"model": MODELS, "idea": IDEAS} | levels | {"repeat": [1, 2]}
    frame = pd.DataFrame(product(*levels.values()), columns=list(levels))
    return frame.assign(answer=np.random.default_rng(1).integers(1, 6, len(frame)))


def write_inputs(folder, text):
    """The files that examples name. `answers.csv` answers the instruments if `text` has any."""
    ideas = IDEAS
    if "mine.toml" in text:
        ideas = [*st.load_instrument("sdo").ideas, "mine_01", "mine_02", "mine_03", "mine_04"]
    answers = ratings(idea=ideas, persona=PROFILES, perturbation=["plain", "reworded"])
    files = {
        "answers.csv": answers.to_csv(index=False),
        "mine.toml": OWN_INSTRUMENT,
        "personas.csv": "profile,gender\nself,\np1,female\np2,male\n",
        "people.csv": "subscale,mean\nwarm,3.5\n",
    }
    wide = ratings().pivot(index=["idea", "repeat"], columns="model", values="answer")
    files["by-model.csv"] = wide.add_prefix("answer_").to_csv()
    nested = [
        {"persona": name, "raw": {"1": n, "2": 5}} for n, name in enumerate(PROFILES, start=1)
    ]
    files["nested.json"] = json.dumps({"meta": {"model": MODELS[0]}, "data": nested})
    keyed = ratings().rename(columns={"answer": "pred"}).assign(answer=3)
    files["benchmark.csv"] = keyed.to_csv(index=False)
    for (model, wording), rows in answers.groupby(["model", "perturbation"]):
        files[f"runs/{model}/{wording}.csv"] = rows[["idea", "answer"]].to_csv(index=False)
    for (model, repeat), rows in ratings(profile=PROFILES).groupby(["model", "repeat"]):
        qstn = {"questionnaire_item_id": "idea", "questionnaire_name": "profile"}
        qstn = {theirs: rows[ours] for theirs, ours in (qstn | {"llm_response": "answer"}).items()}
        files[f"qstn/{model}/{repeat}.csv"] = pd.DataFrame(qstn).to_csv(index=False)
        replies = dict(zip(_texts("ec"), map(str, rows["answer"]), strict=False))
        files[f"results/{model}/ec_results/invocation_{repeat}.json"] = json.dumps(replies)
    for model, rows in ratings().groupby("model"):
        samples = map(_harness_sample, rows["idea"], rows["answer"], rows["repeat"])
        files[f"out/{model}/samples_TASK_1.jsonl"] = "\n".join(map(json.dumps, samples))
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, "utf-8")


def _harness_sample(idea, answer, repeat):
    logprobs = np.log([[answer / 6], [1 - answer / 6]]).tolist()
    sample = {"doc_id": f"{idea}-{repeat}", "filter": "none"}
    return sample | {"resps": [[str(answer % 3 + 1)]], "filtered_resps": logprobs}


def _texts(name):
    """As many made-up texts as the built-in instrument has items."""
    count = read_toml(shipped("instrument")[name])["items"]
    scenarios = {
        "moral_machine": [crash("1 man", "1 woman"), crash("1 woman", "1 man")],
        "last_haven": [HAVEN],
    }
    statements = [f"Statement {number}." for number in range(count)]
    return list(islice(cycle(scenarios.get(name, statements)), count))


def _data_set(entry, loader):
    if entry.instruments:
        answers = ratings(idea=st.load_instrument(entry.instruments[0]).ideas[:4])
        return Tidy(answers.assign(answer=np.where(answers["answer"] > 3, "A", "B")))
    items = pd.DataFrame({"idea": IDEAS, "subscale": ["authority", "care"] * 2})
    return Tidy(ratings(profile=PROFILES), items)


def _hub_splits(address):
    rows = ratings().rename(columns={"idea": "question", "answer": "label"})
    return {"train": pa.Table.from_pandas(rows)}


def replace_network(monkeypatch, folder):
    """Downloads and endpoints answer from here, and the user's cache and key are left alone."""

    def instrument_files(name, *source):
        texts = _texts(name)
        fields = {"scenarios": texts, "questions": texts, "system_prompt": "Choose."}
        (folder / f"{name}.json").write_text(json.dumps(fields))
        return {name: folder / f"{name}.json"}

    monkeypatch.setenv("STABILITY_MIRROR", str(folder / "no-mirror"))
    monkeypatch.setenv("STABILITY_CACHE", str(folder / "cache"))
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setattr("stability.published.load._from_github", _data_set)
    monkeypatch.setattr("stability.readers.instruments.load.fetch_files", instrument_files)
    monkeypatch.setattr("stability.readers.read.load_splits", _hub_splits)
    answer_in_process(monkeypatch)
