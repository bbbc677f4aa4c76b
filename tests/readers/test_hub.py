"""Through `datasets`, which takes a local folder OWNER/NAME for the hub's data set of that name."""

import pytest

from stability.api.inputs import open_input
from stability.errors import InputError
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
