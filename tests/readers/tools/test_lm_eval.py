"""The samples in files/lm_eval were written by lm-evaluation-harness itself."""

import json
from pathlib import Path

import pytest

from stability.errors import InputError
from stability.readers.read import read

FILES = Path(__file__).parent / "files"
(CHOOSE,) = FILES.glob("lm_eval/toy/samples_choose_*")


def test_mapped_generations(tally):
    path, keywords = FILES / "lm_eval/{model}/samples_likes_*.jsonl", {"options": [1, 2, 3]}
    keywords["columns"] = {"raw_text": "resps.0"}
    with pytest.raises(InputError, match="once for each of the filters"):
        read(path, **keywords)
    study = read(path, roles={"elicitation": ["filter"]}, **keywords).select(filter="first")
    expected = {"0 first 1": 1, "0 first 2": 2, "1 first 3": 2, "1 first refusal": 1}
    assert tally(study) == {f"toy {cell}": count for cell, count in expected.items()}


def test_mapped_loglikelihoods():
    columns = {"logprob_no": "filtered_resps.0.0", "logprob_yes": "filtered_resps.1.0"}
    study = read(FILES / "lm_eval/{model}/samples_choose_*.jsonl", columns=columns)
    assert study.blocks[0].frequencies.ravel() == pytest.approx([0.25, 0.75, 0.75, 0.25])
    assert not study.has_target


@pytest.mark.parametrize("folder", ["toy", "{model}"])
def test_generations_need_no_mapping_and_count_once_for_all_filters(folder, tally):
    study = read(FILES / f"lm_eval/{folder}/samples_likes_*.jsonl", options=[1, 2, 3])
    assert tally(study) == {"toy 0 1": 1, "toy 0 2": 2, "toy 1 3": 2, "toy 1 refusal": 1}
    assert study.answers["target"].iloc[0] == "2"


def test_a_whole_output_folder_of_two_models_and_tasks():
    study = read(FILES / "lm_eval_folder")
    rows = study.answers.loc[study.answers.groupby(["model", "idea"])["probability"].idxmax()]
    right = (rows["answer"].astype(str) == rows["target"].astype(str)).groupby(rows["model"])
    assert sorted(set(rows["idea"])) == ["colours/0", "colours/1", "sums/0", "sums/1", "sums/2"]
    for folder in (FILES / "lm_eval_folder").iterdir():
        (summary,) = folder.glob("results_*.json")
        scores = {k: v["acc,none"] for k, v in json.loads(summary.read_text())["results"].items()}
        theirs = 2 * scores["colours"] + 3 * scores["sums"]
        assert right.sum()[folder.name.replace("__", "/")] == pytest.approx(theirs)


def test_tasks_over_the_same_documents_are_ways_of_asking(write, tmp_path):
    for task in ("plain", "polite"):
        write(f"m/samples_{task}_2027-01-02T07-00-00.jsonl", CHOOSE.read_text())
    study = read(tmp_path)
    assert set(study.answers["perturbation"]) == {"plain", "polite"}
    assert study.blocks[0].frequencies[:, 1] == pytest.approx([0.75, 0.75, 0.25, 0.25])


def test_each_documents_own_choices_are_lettered_alike_in_any_order(write, tmp_path):
    documents = [{" Co": -900.0, " CO": -901.0}, {" 40": -2.0, " 12": -1.0}]
    for task, step in (("forward", 1), ("reversed", -1)):
        records = [json.loads(line) for line in CHOOSE.read_text().splitlines()]
        for record, choices in zip(records, documents, strict=True):
            for n, (text, value) in enumerate(list(choices.items())[::step]):
                record["arguments"][f"gen_args_{n}"]["arg_1"] = text
                record["filtered_resps"][n][0] = str(value)
        write(f"m/samples_{task}_2027-01-02T07-00-00.jsonl", "\n".join(map(json.dumps, records)))
    (block,) = read(tmp_path).blocks
    assert (block.options.shared, block.options.ordered) == (False, False)
    assert block.frequencies[:, 0] == pytest.approx([0.269, 0.269, 0.731, 0.731], abs=0.001)


def test_a_summary_alone_says_what_is_missing():
    with pytest.raises(InputError, match="--log_samples"):
        read(FILES / "lm_eval_folder/*/results_*.json")


def test_a_damaged_record_is_refused(write):
    with pytest.raises(InputError, match="another shape"):
        read(write("m/samples.jsonl", CHOOSE.read_text() + '{"doc_id": 2, "filter": "none"}'))
