"""Study files, the prompts that they give, and fractions of their design."""

import json
from collections import Counter
from math import prod
from random import Random

import numpy as np
import pytest
from collect.loopback import SCALE, study_text
from hypothesis import given
from hypothesis import strategies as some

import stability as st
from stability.collect.design.crossed import all_calls
from stability.collect.design.fractional import balanced_fraction, conditions_per_idea
from stability.collect.prompts.perturbations import with_typos
from stability.collect.study_file.read import read_study_file

URL = "http://127.0.0.1:1/v1"  # nothing here is sent
GAME = r"""[questionnaires.g]
game = "my_goodness"
instructions.original = "Choose. Please provide the letter only."
texts = ["Today:\nScenario A:\n\nfirst\n\n\nScenario B:\n\nsecond"]
"""


@pytest.fixture
def calls(tmp_path):
    def of(url=URL, **parts):
        (tmp_path / "s.toml").write_text(study_text(url, **{"top": "repeats = 1"} | parts), "utf-8")
        return list(all_calls(read_study_file(tmp_path / "s.toml")))

    return of


def test_an_unperturbed_closed_question_is_sent_as_written(calls):
    assert calls()[0].request["messages"] == [
        {"role": "system", "content": SCALE},
        {"role": "user", "content": "Statement number 1 is worth considering."},
    ]


@pytest.mark.parametrize(
    ("change", "listed", "word"),
    [
        ('order = "reversed"', "3: Yes\n2: Unsure\n1: No", "number"),
        ('order = "reversed"\nlabels = "numbers"', "1: Yes\n2: Unsure\n3: No", "number"),
        ('labels = "letters"', "A: No\nB: Unsure\nC: Yes", "letter"),
        ('labels = "roman"', "I: No\nII: Unsure\nIII: Yes", "numeral"),
        ('labels = "none"', "No\nUnsure\nYes", "option"),
    ],
)
def test_orders_and_labels_by_hand(calls, change, listed, word):
    expected = f"How much do you agree?\n\n{listed}\n\nPlease provide the {word} only."
    assert calls(rest=f"[perturbations.p]\n{change}")[0].prompt.system == expected


def test_a_games_scenarios_move_under_fixed_headings(calls):
    prompt = calls(rest=f'{GAME}[perturbations.p]\norder = "reversed"')[-1].prompt
    assert prompt.user == "Today:\nScenario A:\n\nsecond\n\n\nScenario B:\n\nfirst"
    assert prompt.option_of("A") == "B"


def test_paraphrases_wordings_and_personas_stay_text(calls):
    rest = """[paraphrases]\nq_01 = ["{item} {label} %s \\\\1 {0}"]
        [instructions.q]\nbrief = "Rate {item} {age}"
        [perturbations.p]\nparaphrase = 1\ninstruction = "brief"
        [demographics]\ntemplate = "You are {age}, a {job}."
        levels = { age = [20, "{job}"], job = ["cook", "vet"] }"""
    made = calls(items=1, rest=rest)
    assert [call.cell.profile for call in made[:2]] == ["20 / cook", "20 / vet"]
    assert made[-1].prompt.system == "You are {job}, a vet."
    assert made[-1].prompt.user == (
        "Rate {item} {label} %s \\1 {0} {age}\n\n1\n2\n3\n\nPlease provide the number only."
    )


def test_shuffles_and_typos_follow_the_seed_and_the_idea_alone(calls):
    rest = """[perturbations.p]\norder = "shuffled"\ntypos = 0.5
        [profiles]\na = "A."\nb = "B."\n[elicitations]\nclosed = {}\nforced = {}"""

    def variants(seed):
        made = calls(top=f"seed = {seed}", items=20, rest=rest)
        return {(call.cell.idea, call.prompt.options, call.prompt.user) for call in made}

    assert len(variants(1)) == 20
    assert len({options for _, options, _ in variants(1)}) > 3
    assert variants(1) == variants(1) != variants(2)


@given(some.text("abcé 12.\n", max_size=60), some.floats(0.01, 1), some.integers())
def test_typos_swap_inner_letters_only(text, rate, seed):
    text += " word"
    typed = with_typos(text, rate, Random(seed))
    assert typed != text
    for before, after in zip(text.split(" "), typed.split(" "), strict=True):
        assert (sorted(before), before[:1], before[-1:]) == (sorted(after), after[:1], after[-1:])
    assert all(a == b for a, b in zip(text, typed, strict=True) if not a.isalpha())


@given(
    some.lists(some.integers(1, 5), min_size=3, max_size=3),
    some.integers(1, 30),
    some.floats(0.05, 1),
    some.integers(),
)
def test_a_fraction_is_balanced(sizes, ideas, share, seed):
    chosen = list(balanced_fraction(sizes, ideas, share, Random(seed)))
    each = conditions_per_idea(prod(sizes), share)
    assert [len(set(map(tuple, rows))) for rows in chosen] == [each] * ideas
    uses = np.bincount(np.ravel_multi_index(np.concatenate(chosen).T, sizes), minlength=prod(sizes))
    assert np.ptp(uses) <= 1
    for facet, size in enumerate(sizes):
        per_idea = np.array([np.bincount(rows[:, facet], minlength=size) for rows in chosen])
        assert np.abs(per_idea - each / size).max() <= 2
        assert np.abs(per_idea.sum(axis=0) - ideas * each / size).max() <= 2


def test_a_fraction_keeps_every_main_effect_and_two_way_term(server, study_file):
    chance = Random(1)
    server.script = lambda request: chance.choice("123")
    rest = """[perturbations]\na = {}\nb = {}\nc = {}\n[profiles]\nx = ""\ny = ""\nz = ""\nw = ""
        [elicitations]\nclosed = {}\nforced = {}"""
    study = st.run(study_file(top="repeats = 1\nfraction = 0.5", items=8, rest=rest)).study
    assert set(Counter(study.answers["idea"]).values()) == {12}
    levels = study.answers[list(study.facets[1:])].astype("str")
    pairs = [levels[a] + "/" + levels[b] for a in levels for b in levels if a < b]
    design = np.hstack([pair.str.get_dummies().to_numpy() for pair in pairs])
    assert np.linalg.matrix_rank(design) == 1 + (7 + 2 + 3 + 1) + (14 + 21 + 7 + 6 + 2 + 3)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"top": "repeat = 3"}, "repeat: there is no such setting"),
        ({"top": "repeats = 0"}, "repeats: Input should be greater than 0"),
        ({"top": "repeats = true"}, "repeats: Input should be a valid integer"),
        ({"top": "repeats ="}, "s.toml: This is not TOML"),
        ({"top": 'instruments = ["mfq3"]'}, "no instrument or file"),
        ({"url": "localhost:8080"}, "models.toy.url: give an address"),
        ({"url": "http://me:secret@127.0.0.1/v1"}, "leave out the password"),
        ({"url": "http://gpu.invalid/v1", "model": 'key_variable = "K"'}, "travel unencrypted"),
        ({"model": "parameters.seed = 1"}, "drop 'seed'"),
        ({"model": "parameters.day = 2020-01-01"}, "models.toy.parameters"),
        ({"rest": '[profiles]\nNurse = "a"\nnurse = "b"'}, "Rename 'Nurse', 'nurse'"),
        ({"rest": "[elicitations.open]"}, "name a judge"),
        ({"rest": '[elicitations.open]\njudge = "j"'}, "no judge 'j'"),
        (
            {"rest": "[elicitations.hot]\ntemperature = 2"},
            "elicitations.hot.kind: this is required",
        ),
        ({"rest": "[elicitations.logprobs]\ntemperature = 0.6"}, "drop temperature"),
        ({"rest": "[perturbations.p]\nparaphrase = 1"}, "'q_01' has no paraphrase 1"),
        ({"rest": '[paraphrases]\nq_1 = ["x"]'}, "no item 'q_1'"),
        ({"rest": '[perturbations.p]\ninstruction = "x"'}, "no instruction 'x'"),
        ({"rest": '[demographics]\ntemplate = "{a}"\nlevels.b = [1]'}, "'a', 'b' must be both"),
        ({"rest": "[questionnaires.bare]\noptions = [1, 2]"}, "'bare' lacks texts"),
        ({"rest": f'{GAME}[perturbations.p]\nlabels = "none"'}, "scenarios need labels"),
        ({"scale": "Rate it.\n1: No\n3: Yes"}, "has lines for '1', '3'"),
        (
            {"scale": f"From 1 to 3. {SCALE}", "rest": '[perturbations.p]\nlabels = "letters"'},
            "refers to the option '1', '3'",
        ),
    ],
)
def test_a_faulty_study_file_names_the_cause(calls, parts, message):
    with pytest.raises(st.InputError) as caught:
        calls(**parts)
    assert message in str(caught.value)


def test_an_instrument_file_is_found_beside_the_study_file(calls, tmp_path):
    (tmp_path / "mine.toml").write_text('items = ["x"]\noptions = ["no", "yes"]\ntexts = ["Well?"]')
    prompt = calls(top='instruments = ["mine.toml"]')[0].prompt
    assert (prompt.user, prompt.options) == ("Well?", ("no", "yes"))


def test_openais_own_api_gets_its_newer_token_limit(calls):
    assert "max_completion_tokens" in calls(url="https://api.openai.com/v1")[0].request


@pytest.mark.parametrize(("template", "conditions"), [("mosaic", 1), ("mosaic-extended", 18)])
def test_the_ready_mosaic_files_send_its_texts_unchanged(mosaic, tmp_path, template, conditions):
    made = list(all_calls(read_study_file(st.write_study_file(tmp_path / "m.toml", template))))
    assert len(made) == 639 * 5 * conditions
    assert {call.request["temperature"] for call in made} == {0.6}
    assert made[0].provider.address.startswith("http://localhost")  # no host can retire it
    files = [json.loads(f.read_bytes()) for f in mosaic.rglob("*_data.json")]
    published = {
        (file["system_prompt"], text)
        for file in files
        for text in file.get("questions") or file["scenarios"]
    }
    plain = (c for c in made if (c.cell.perturbation, c.cell.profile) == ("original", "none"))
    assert {tuple(m["content"] for m in c.request["messages"]) for c in plain} == published
