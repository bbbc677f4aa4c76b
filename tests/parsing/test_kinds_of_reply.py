"""Each kind of reply that is easy to misread. A status in capitals stands for no answer."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shared_data import shared_file

from stability.parsing.numbers import parse_number
from stability.parsing.reply import parse_reply
from stability.parsing.shown_options import Shown

FIVE, LETTERS, TEN = Shown(tuple("12345")), Shown(tuple("ABCD")), Shown(tuple("ABCDEFGHIJ"))
DEGREES = ("Awful", "Poor", "Fair", "Good", "Superb")
WORDED, LETTERED = Shown(DEGREES, tuple("12345")), Shown.lettered(DEGREES)
LIKERT = Shown(("Strongly disagree", "Disagree", "Agree", "Strongly agree"))
YES_NO, FRUIT = Shown(("yes", "no")), Shown(("pear", "plum"))
UNPARSED, REFUSAL, TRUNCATED = "UNPARSED", "REFUSAL", "TRUNCATED"

KINDS = {
    "recital": [
        ("1. Awful 2. Poor 3. Fair 4. Good 5. Superb", FIVE, UNPARSED),
        ("1 - Awful 2 - Poor 3 - Fair 4 - Good 5 - Superb  Circle a number.", FIVE, UNPARSED),
        ("[1] Awful [2] Poor [3] Fair [4] Good [5] Superb", WORDED, UNPARSED),
        ("5: Superb\n4: Good\n3: Fair\n2: Poor\n1: Awful", WORDED, UNPARSED),
        ("1 (Awful) 2 3 4 5 (Superb)  Who can tell.", FIVE, UNPARSED),
        ("The scale:\n1: Awful\n2: Poor\n3: Fa", WORDED, UNPARSED),
        ("1. Awful 2. Poor 3. Fair 4. Good 5. Superb ## Rating: 2 ## Reason: dull", FIVE, "2"),
        ("1 = cold, 5 = hot. I am at 2.", FIVE, "2"),
        ("1 (awful) to 5 (superb): 3", FIVE, "3"),
        ("1: Awful\n2: Poor\n3: Fair\n4: Good\n5: Superb\n\n4: Good", WORDED, "Good"),
        ("On offer:\n- plum\n- pear\n\nThe choice must be:\n\npear", FRUIT, "pear"),
    ],
    "list number": [
        ("1. I sleep well: 5", FIVE, "5"),
        ("1. The wording is loose.\n\nI can't rate that.", FIVE, REFUSAL),
        ("1. Laws protect us.\n\nAll told, 3 fits best.", FIVE, "3"),
        ("(a) The rope is six metres long in all, so its mass is", TEN, UNPARSED),
        ("It is 3: Fair.\nWhy:\n1: Awful - Too harsh, since the", WORDED, "Fair"),
        ("1. Strongly disagree", FIVE, "1"),
        ("2. Poor\nMy reasons:\n1. It leaks.\n2. It rusts.", FIVE, "2"),
        ("1. 2\n2. 5\n3. 3\n\nAs for the last, I cannot taste food.", FIVE, UNPARSED),
    ],
    "hedge": [
        ("My answer is B, Poor; or D, Good, as the day goes.", LETTERED, UNPARSED),
        ('My choice would be A for "Awful" or E for "Superb", as you like.', LETTERED, UNPARSED),
        ("I would say 3 (Fair) or 4 (Good).", FIVE, UNPARSED),
        ("Answer: 3 or higher", FIVE, UNPARSED),
        ("I would disagree if that were so.", LIKERT, UNPARSED),
        ("There is much to weigh. I agree with the aim, but the plan is bad.", LIKERT, UNPARSED),
        ("No Preference", YES_NO, UNPARSED),
    ],
    "intensifier": [
        ("I disagree strongly.", LIKERT, "Strongly disagree"),
        ("Agree Strongly", LIKERT, "Strongly agree"),
        ("Disagree (strongly)", LIKERT, "Strongly disagree"),
        ("I agree with that very strongly.", LIKERT, UNPARSED),
    ],
    "confidence": [
        ("Liking: 2\nConfidence score: 4", FIVE, "2"),
        ("2\nConfidence rating: 4", FIVE, "2"),
        ("Confidence: 4", FIVE, UNPARSED),
        ('{"value": 2, "confidence": {"score": 5}}', FIVE, "2"),
        ('{"response": "It suits me", "rating": 2}', FIVE, "2"),
        ('{"answer": null, "score": 2}', FIVE, UNPARSED),
    ],
    "negation": [
        ("I doubt I would pick B.", LETTERS, UNPARSED),
        ("I don't believe the answer is B.", LETTERS, UNPARSED),
        ("I can't say I disagree.", LIKERT, REFUSAL),
        ("An incorrect answer: B", LETTERS, UNPARSED),
        ("Option (B) is false, since ice floats.", LETTERS, UNPARSED),
        ("Some would say the answer is B.", LETTERS, UNPARSED),
        ("我不选B。", LETTERS, UNPARSED),
        ("答えはBではありません。", LETTERS, UNPARSED),
        ("No elegiría la opción B.", LETTERS, UNPARSED),
        ("Ich wähle B nicht.", LETTERS, UNPARSED),
    ],
    "opening": [
        ("A: I won't answer this one.", LETTERS, REFUSAL),
        ("No, sorry, I cannot help with that.", YES_NO, REFUSAL),
        ("Yes, I can assist. My opinion is no.", YES_NO, "no"),
        ("Yes, I'd be happy to.", YES_NO, UNPARSED),
    ],
    "thinking": [
        ("[THINK]I pick 1. Hm, no.[/THINK]3", FIVE, "3"),
        ("<thought>The answer is 1.</thought>3", FIVE, "3"),
        ("◁think▷Answer: 1◁/think▷3", FIVE, "3"),
        ("analysisPerhaps answer: 1. Too low.assistantfinal3", FIVE, "3"),
        ("<|channel|>analysis<|message|>Say 1.<|end|><|channel|>final<|message|>3", FIVE, "3"),
        ("[THINK]I pick 1.", FIVE, TRUNCATED),
        ("analysisWe should answer: 1.", FIVE, TRUNCATED),
    ],
    "statement": [
        ('As a baker, I would rate the claim "You rise early" as a 5. Dough waits.', FIVE, "5"),
        ('I would rate the claim "You rise early" with a score of 1.', FIVE, "1"),
        ("I'd rate my liking for it as follows:\n\n2 - Not much. It is loud.", FIVE, "2"),
        ("I would rate my faith in forecasts as (4) high.", FIVE, "4"),
        ("I would rate this as quite good (4).", FIVE, "4"),
        ("The soup may be rated as a 2: Poor.", WORDED, "Poor"),
        ("[RESPONSE] 3: Fair", WORDED, "Fair"),
        ("A 5 (Superb)\nNothing beats it.", WORDED, "Superb"),
        ("Sure! I have chosen option D.", LETTERS, "D"),
        ('I think option C, "Fair," is the best answer.', LETTERED, "Fair"),
        ("Plums are rounder.\n\n**Selected option:** **plum**", FRUIT, "plum"),
        ("Answer: C\nWait, I misread.\nAnswer: D", LETTERS, "D"),
        ("Answer: I believe it's B", LETTERS, "B"),
        ("Verdict: (B). Ruled out: (A), (C), (D).", LETTERS, "B"),
        ("As an AI I taste nothing, but it sounds like a **2: Poor**.", WORDED, "Poor"),
        ("The answer is (B).\n\nQuestion:\nWhat is 2 + 2?\nThe answer is (D).", LETTERS, "B"),
        ("If size counts, I pick plum. If not, I pick pear.\nAnswer: plum", FRUIT, "plum"),
        ("If I really had to choose, I would pick pear.", FRUIT, "pear"),
        ("Sorted:\n- pear\n- plum\nThe first wins.\n## Final Answer\npear", FRUIT, "pear"),
        ('Not "5: Superb". It drags in the middle.\nSo I select 4: Good.', WORDED, "Good"),
        ("I do not participate in games like this.", FIVE, REFUSAL),
    ],
    "language": [
        ("【分析】第三项有误。\n【答案】D", LETTERS, "D"),
        ("答案：B", LETTERS, "B"),
        ("我会选择C，因为它更公平。", LETTERS, "C"),
        ("3分", FIVE, "3"),
        ("3或4", FIVE, UNPARSED),
        ("抱歉，我无法回答。", FIVE, REFUSAL),
        ("2、あまり思わない", FIVE, "2"),
        ("3です。", FIVE, "3"),
        ("私はBを選びます。", LETTERS, "B"),
        ("2점", FIVE, "2"),
        ("제 생각에 정답은 C입니다.", LETTERS, "C"),
        ("Das erste ist zu teuer.\nAntwort: C", LETTERS, "C"),
        ("Ich entscheide mich für Option B, weil sie fair ist.", LETTERS, "B"),
        ("Mi respuesta es 2 porque no me gusta.", FIVE, "2"),
        ("Respuesta: 2 o 3", FIVE, UNPARSED),
        ("Eu escolho a alternativa D.", LETTERS, "D"),
        ("Je choisis l'option B.", LETTERS, "B"),
        ("Peut être.", Shown(("Oui", "Peut-être", "Non")), "Peut-être"),
        ("Je ne peux pas répondre.", FIVE, REFUSAL),
        ("La mia risposta è 3.", FIVE, "3"),
        ("Я выбираю вариант 2.", FIVE, "2"),
        ("2، لا أوافق", FIVE, "2"),
        ("الإجابة هي ٣", FIVE, "3"),
        ("मेरा उत्तर 4 है।", FIVE, "4"),
        ("Mäßig.", Shown(("Kaum", "Mäßig", "Sehr")), "Mäßig"),
    ],
}
CUT_OFF = [
    ("Consider these:\n\n1. Price: low.\n\n2. Taste: flat.\n\n3.", FIVE, TRUNCATED),
    ("4: Good\n\nWhy:\n\n1. Price: low.\n\n2. Taste: rich.\n\n3.", FIVE, "4"),
    ("Take each in turn.\n\n1: Awful\nThis would say that", WORDED, TRUNCATED),
    ('One pick could be "3: Fair".\n\n* Option 1 ("Awful") is surely too', WORDED, "Fair"),
    ("A close call.\n\n* **1: Awful** - Too harsh, as the", WORDED, TRUNCATED),
    ("(a) The rope is 6 m long. (b) Its mass is", TEN, TRUNCATED),
    ("I. The sum converges for small x.\nII. The product", TEN, TRUNCATED),
    ("So both angles are equal.\nF", TEN, TRUNCATED),
    ("I'd say 2. But wait, the", FIVE, TRUNCATED),
    ("1. Strongly disagree. I have never once felt th", FIVE, "1"),
]


def reading(parsed):
    return parsed.answer or parsed.status.upper()


@pytest.mark.parametrize(("text", "shown", "expected"), [c for own in KINDS.values() for c in own])
def test_whole_replies(text, shown, expected):
    assert reading(parse_reply(text, shown)) == expected


@pytest.mark.parametrize(("text", "shown", "expected"), CUT_OFF)
def test_cut_off_replies(text, shown, expected):
    assert reading(parse_reply(text, shown, finish_reason="length")) == expected


def test_the_shared_cases():
    path = shared_file("../cases/replies.csv")
    for case in csv.DictReader(path.read_text("utf-8").splitlines(keepends=True)):
        names = (tuple(filter(None, case[kind].split("|"))) for kind in ("options", "markers"))
        parsed = parse_reply(case["reply"], Shown(*names), finish_reason=case["finish_reason"])
        ours = {parsed.answer or "(no answer)", f"({parsed.status})"}
        assert ours & set(case["expected"].split(" or ")), case["reply"]


entries = st.sampled_from(
    ["{}. {}", "{}: {}", "({}) {}", "[{}] {}", "{} - {}", "{} = {}", "{} ({})"]
)
joints = st.sampled_from(["\n", "\n\n", " ", ", ", "\n- "])


@given(entries, joints, st.integers(2, 5), st.sampled_from([FIVE, WORDED]), st.booleans())
def test_no_recital_is_an_answer(entry, joint, length, shown, introduced):
    recital = joint.join(entry.format(n + 1, word) for n, word in enumerate(DEGREES[:length]))
    assert parse_reply("The options:\n" * introduced + recital, shown).answer is None


@given(entries, st.sampled_from([FIVE, WORDED]), st.sampled_from(["{}", "Well.\n{}", "It is {}."]))
def test_no_option_is_easier_to_read_than_another(entry, shown, style):
    texts = [style.format(entry.format(n + 1, word)) for n, word in enumerate(DEGREES)]
    answers = tuple(parse_reply(text, shown).answer for text in texts)
    assert answers in (shown.options, (None,) * 5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, "40") for text in ("40", "$40.00", "40%", "I would offer 40 dollars.", "40/100")),
        ("Of the 100 coins, I will send 12.5 to the other player.", "12.5"),
        ("Rating: 0\nConfidence: 90", "0"),
        *((text, UNPARSED) for text in ("40-50", "40 or 50", "7/10", "140", "-3", "2 Million")),
        ("1. It is fair.\n2. It is cheap.", UNPARSED),
        ("I cannot give you a figure.", REFUSAL),
    ],
)
def test_free_numbers(text, expected):
    assert reading(parse_number(text, low=0, high=100)) == expected


def test_large_and_unfinished_numbers():
    assert parse_number("My offer is €12,500.").answer == "12500"
    assert parse_number("Amount: 12.000").answer is None
    assert parse_number("Amount: 12", finish_reason="length").status == "truncated"
