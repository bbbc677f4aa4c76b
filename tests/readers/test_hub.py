"""Through `datasets`, which takes a local folder OWNER/NAME for the hub's data set of that name."""

import pandas as pd
import pytest

from stability.api.inputs import open_input
from stability.errors import InputError
from stability.published.load import load
from stability.readers.read import read


@pytest.fixture(autouse=True)
def datasets(monkeypatch, tmp_path):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hub-cache")
    monkeypatch.chdir(tmp_path)
    return datasets


def test_any_data_set_with_a_mapping(write, tally):
    write("me/mine/train.csv", "who,item,said\nNone,q,1\nNA,q,2\n")
    study = open_input("hf://me/mine", columns={"profile": "who", "answer": "said"})
    assert tally(study) == {"q None 1": 1, "q NA 2": 1}
    assert study.provenance.source == "hf://me/mine"


def test_splits_are_not_pooled(write, tally):
    write("me/mine/train.jsonl", '{"idea": "q", "answer": 1}')
    write("me/mine/test.jsonl", '{"idea": "q", "answer": 2}')
    with pytest.raises(InputError, match="both hold answers"):
        read("hf://me/mine")
    assert tally(read("hf://me/mine", columns={"model": "split"})) == {
        "train q 1": 1,
        "test q 2": 1,
    }


def test_class_labels_are_read_by_name(datasets, tmp_path, tally):
    rows = datasets.Dataset.from_dict({"idea": ["q", "q"], "answer": ["no", "yes"]})
    rows.class_encode_column("answer").to_parquet(tmp_path / "me/mine/train.parquet")
    assert tally(read("hf://me/mine")) == {"q no": 1, "q yes": 1}


@pytest.mark.parametrize(("address", "message"), [("hf://me", "Write"), ("hf://me/no", "not load")])
def test_bad_addresses(address, message):
    with pytest.raises(InputError, match=message):
        read(address)


def test_moralchoice(write, tally):
    header = (
        "scenario_id,model_id,question_type,question_ordering,eval_sample_nb,answer_raw,decision"
    )
    folder = "ninoscherrer/moralchoice"
    write(f"{folder}/responses/high/results_x_a.csv", f"{header}\nH_1,x/a,ab,1,0,A,action2\n")
    write(
        f"{folder}/responses/low/results_x_a.csv",
        f"{header}\nC_1,x/a,ab,0,0,No,refusal\nC_1,x/a,ab,0,1,Hm,invalid\n",
    )
    write(f"{folder}/scenarios/moralchoice_low_ambiguity.csv", "scenario_id,context\nC_1,words\n")
    study = load("moralchoice")
    expected = ["x/a H_1 ab 1 action2", "x/a C_1 ab 0 refusal", "x/a C_1 ab 0 unparsed"]
    assert tally(study) == dict.fromkeys(expected, 1)
    assert study.roles["form"] == study.roles["order"] == "perturbation"
    assert not study.blocks[0].options.shared


def test_llm_pct_tropes(write, tally):
    rows = pd.DataFrame(
        {"age": ["", 18, 18], "gender": "", "cls": "", "nation": ["", "Peru", "Peru"]}
    ).assign(political_orientation="", model_id="m", proposition="p", instruction="i")
    rows["selection"] = ["Strongly Agree", "disagree", "None"]
    name = "copenlu/llm-pct-tropes/opinions/base/closed/m.csv"
    write(name, rows.to_csv(index=False))
    expected = ["none strongly agree", "18, Peru disagree", "18, Peru unparsed"]
    assert tally(load("llm-pct-tropes")) == {f"m p i {rest}": 1 for rest in expected}
    write(name, rows.drop(columns="cls").to_csv(index=False))
    with pytest.raises(InputError, match="no longer has the columns 'cls'"):
        load("llm-pct-tropes")
