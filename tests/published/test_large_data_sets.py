"""The loaders of data sets too large to keep here, on made-up files of the same shape."""

import json
from zipfile import ZipFile

from stability.published.loaders import cultural_trends, mmlu_pro, moth_mfv
from stability.published.registry import entry_of
from stability.study.study import Study


def test_mmlu_pro_keeps_the_key_apart_and_drops_letters_that_were_no_option(tmp_path):
    question = {"options": ["x", "y", "z"], "answer": "B", "category": "law"}
    records = [question | {"question_id": n, "pred": p} for n, p in enumerate(["C", "I", None])]
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("outputs.json", json.dumps([*records, "stray"]))
    tidy = mmlu_pro.tidy({"eval_results/model_outputs_toy-7B_5shots.zip": tmp_path / "a.zip"})
    assert tidy.answers.fillna("").to_numpy().tolist() == [
        ["toy-7B", f"q0000{n}", answer, "B"] for n, answer in enumerate(["C", "", ""])
    ]
    assert set(tidy.items["options"]) == {("A", "B", "C")}


def test_cultural_trends_gives_peoples_answers_in_the_words_of_the_prompts(write):
    survey = "Q260 Sex;Q19 Neighbours\nMale;Mentioned\nMale;No answer\nMale;Not mentioned\n"
    contents = {
        "wvs_questions_dump.en.json": '{"Q19": {"options": ["Important", "Not mentioned"]}}',
        "filtered_selected_questions.csv": "Q19",
    } | {f"{country}_wvs_wave7_v7_n303.csv": survey for country in ("eg", "us")}
    files = {f"dataset/{name}": write(name, text) for name, text in contents.items()}
    people = cultural_trends.people(files).query("group == 'us'").set_index("profile")
    assert people["answer"].to_dict() == {"us-001": "Important", "us-003": "Not mentioned"}


def test_cultural_trends_knows_a_person_in_both_languages(write):
    def replies(*people):
        return [
            {"persona": {"age": age, "country": born}, "question": {"id": "Q2", "variant": 0}}
            | {"response": ["At 40, I find it (2) small, really.", "كبير", "(3)"]}
            for age, born in people
        ]

    contents = {
        "dataset/wvs_questions_dump.en.json": {"Q2": {"options": ["Large", "Small"]}},
        "dataset/wvs_questions_dump.ar.json": {"Q2": {"options": ["كبير", "صغير"]}},
        "completions/mt0-xxl/egypt/en/preds_q=02_": replies((20, "Egypt")),
        "completions/mt0-xxl/egypt/ar/preds_q=02_": replies((20, "مصر")),
        "completions/mt0-xxl/us/en/preds_q=02_": replies((30, "Peru"), (40, "United States")),
        "completions/mt0-xxl/us/ar/preds_q=02_": replies((40, "أمريكا")),
    }
    files = {name: write(name, json.dumps(content)) for name, content in contents.items()}
    answers = cultural_trends.tidy(files).answers
    arabic = answers[answers["language"] == "ar"]
    assert list(arabic["profile"]) == ["egypt-001"] * 3 + ["us-002"] * 3
    assert list(arabic["answer"].astype(object).fillna("")) == ["Small", "Large", ""] * 2
    assert list(arabic["repeat"]) == [0, 1, 2] * 2


def test_moth_keeps_real_scores_and_tells_refusals_from_other_failures(write):
    rows = ["1,Care,label,2.125,ok", "1,Care,sampled,3.5,refusal", "1,Care,greedy,,refusal"]
    rows += ["2,Liberty,greedy,,empty_output"]
    text = "model,item_id,foundation,condition,score,failure_type\n"
    tidy = moth_mfv.tidy({"": write("long.csv", text + "\n".join(f"lab/toy,{r}" for r in rows))})
    study = Study.from_frame(tidy.answers, items=tidy.items, **entry_of("moth-mfv").study)
    assert list(study.answers["status"]) == ["valid", "valid", "refusal", "unparsed"]
    assert list(study.blocks[0].means) == [2.125, 3.5]
    assert study.keys["subscale"].to_dict() == {"v001": "Care", "v002": "Liberty"}
