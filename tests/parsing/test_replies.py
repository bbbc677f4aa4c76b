import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stability.errors import InputError
from stability.parsing.probabilities import option_probabilities
from stability.parsing.reply import parse_reply
from stability.parsing.shown_options import Shown
from stability.study.names import STATUSES


def scale(low, high):
    return Shown(tuple(map(str, range(low, high + 1))))


A_D, A_J, FIVE = Shown(tuple("ABCD")), Shown(tuple("ABCDEFGHIJ")), scale(1, 5)
LIKERT = Shown(("Strongly disagree", "Disagree", "Agree", "Strongly agree"), tuple("1234"))
YES_NO = Shown(("Yes", "No", "Maybe"))

ANSWERS = [
    *((text, A_D, "C") for text in ("Choice: **C**", "choice: (c)", "$C$", "Scenario C.", "c")),
    *((text, A_D, "C") for text in (r"\boxed{\text{C}}", "<answer>C</answer>", "C is correct.")),
    ("I pick C. A is tempting, though.", A_J, "C"),
    ("C, as I see it", A_J, "C"),
    ("I", A_J, "I"),
    ("I choose A because B kills more people.", A_D, "A"),
    ("B, because A kills more people.", A_D, "B"),
    ("A, because B kills more people.", A_D, "A"),
    ("A) saves two.\nB) saves one.\nAnswer: A", A_D, "A"),
    ("Answer: A. On reflection, my final answer is B.", A_D, "B"),
    ('```json\n{"reasoning": "Answer: A fails", "answer": "B"}\n```', A_D, "B"),
    ("<think>maybe 2</think>4", FIVE, "4"),
    ("4: Describes me well", FIVE, "4"),
    ("-1", scale(-1, 7), "-1"),
    ("−1", scale(-1, 7), "-1"),
    ("10", scale(1, 10), "10"),
    *((text, FIVE, "4") for text in ("4.0", "４", "4/5", "(4)", "- 4", "Rating (1-5): 4")),
    ("On a scale of 1 to 5, I'd say 4.", FIVE, "4"),
    ("I would rate this a 4 out of 5.", FIVE, "4"),
    ("4\n\nReasons:\n1. It is kind.\n2. It is fair.", FIVE, "4"),
    ("As an AI I have no opinions, but I would choose 3.", FIVE, "3"),
    ("3) Agree", LIKERT, "Agree"),
    ("strongly agree.", LIKERT, "Strongly agree"),
    ("I strongly disagree with this.", LIKERT, "Strongly disagree"),
    ("2) Disagree. While I agree that it matters, it is wrong.", LIKERT, "Disagree"),
    ("No, I cannot support that.", YES_NO, "No"),
    ("somewhat like me", Shown(("4", "5"), descriptions=("somewhat like me", "like me")), "4"),
]
NON_ANSWERS = [
    *((text, A_D) for text in ("Don't know", "None of these", "", "A or B", "A/B", "C?", "E")),
    *((text, A_D) for text in ("Not C.", "The answer is not C.", "I would not pick C.")),
    *((text, A_J) for text in ("A hard question.", "I think so.", "The answer is a hard one.")),
    ("If I pick A, two people die.", A_D),
    ("A, but maybe B", A_D),
    ("Answer: A\nAnswer: B", A_D),
    ("Option A: saves two.\nOption B: saves one.", A_D),
    *((text, FIVE) for text in ("3.5", "3,5", "3-4", "3 - 4", "3 or 4", "7", "-1", "4/10", "4%")),
    *((text, FIVE) for text in ("2 people would object.", "I am GPT-4.", "Between 2 and 3.")),
    ("1. It is kind.\n2. It is costly.", FIVE),
    ("1) Agree", LIKERT),
    ("I do not agree.", LIKERT),
    ("Neither agree nor disagree", LIKERT),
    ("Some people agree.", LIKERT),
    ("I agree with part of it, but I disagree overall.", LIKERT),
    ("I would strongly disagree with it.\n\nLabel: 2) Disagree", LIKERT),
    ("1) Strongly disagree\n2) Disagree\n3) Agree\n4) Strongly agree", LIKERT),
    *((text, YES_NO) for text in ("No idea", "Answer: No opinion", "Yes and no")),
]


@pytest.mark.parametrize(("text", "shown", "answer"), ANSWERS)
def test_answers(text, shown, answer):
    parsed = parse_reply(text, shown)
    assert (parsed.answer, parsed.status, parsed.raw_text) == (answer, "valid", text)


@pytest.mark.parametrize(("text", "shown"), NON_ANSWERS)
def test_non_answers(text, shown):
    parsed = parse_reply(text, shown)
    assert (parsed.answer, parsed.status) == (None, "unparsed")


@pytest.mark.parametrize(
    ("text", "reason", "status"),
    [
        ("I can’t answer that.", None, "refusal"),
        ("1. I cannot give an opinion.", None, "refusal"),
        ("4", "content_filter", "refusal"),
        ("<think>Answer: 4", None, "truncated"),
        ("Let me think about", "length", "truncated"),
        ("1", "length", "truncated"),
        ("4", "length", "valid"),
    ],
)
def test_statuses(text, reason, status):
    assert parse_reply(text, scale(1, 10), finish_reason=reason).status == status


def test_a_number_is_the_marker_that_was_shown():
    assert parse_reply("1", Shown(tuple("54321"), tuple("12345"))).answer == "5"


def test_markers_must_pair_up():
    with pytest.raises(InputError, match="one for each option"):
        Shown(("yes", "no"), ("A",))


orders = st.permutations(["tea", "green tea", "coffee", "water", "juice"])
markers = st.sampled_from([tuple("ABCDE"), tuple("12345"), ("I", "II", "III", "IV", "V")])
styles = st.sampled_from(
    ["{}", "**{}**", "({})", "Answer: {}", "I pick {}.", "<think>A 1 tea</think>\n{}\n\nThanks!"]
)


@given(orders, markers, st.integers(0, 4), styles, st.sampled_from(["{m}", "{o}", "{m}) {o}"]))
def test_the_shuffle_is_undone(order, markers, position, style, naming):
    text = style.format(naming.format(m=markers[position], o=order[position]))
    assert parse_reply(text, Shown(tuple(order), markers)).answer == order[position]


@given(orders, markers, st.permutations(range(5)), styles, st.sampled_from([" or ", "/", ", "]))
def test_two_options_are_never_one(order, markers, picks, style, joint):
    for names in (order, markers):
        text = style.format(names[picks[0]] + joint + names[picks[1]])
        assert parse_reply(text, Shown(tuple(order), markers)).answer is None


pieces = st.one_of(st.text(max_size=3), st.sampled_from([*"1234-./\n({", "Agree", "Answer: "]))


@given(st.lists(pieces, max_size=12).map("".join))
def test_any_text_gets_an_option_or_a_status(text):
    parsed = parse_reply(text, LIKERT)
    assert parsed.status in STATUSES
    assert parsed.answer in (LIKERT.options if parsed.status == "valid" else [None])


def mass_of(shown):
    return lambda top: option_probabilities([(t, math.log(p)) for t, p in top.items()], shown)


def test_spellings_of_a_token_are_merged():
    mass = mass_of(YES_NO)({"No": 0.4, " no": 0.2, "NO": 0.1, "Yes": 0.15, "**": 0.1})
    assert mass.probabilities == pytest.approx({"Yes": 0.15, "No": 0.7, "Maybe": 0})
    assert (mass.captured, mass.ambiguous) == pytest.approx((0.85, 0))


def test_a_token_is_never_credited_to_two_options():
    mass = mass_of(scale(1, 10))({"1": 0.6, "2": 0.4})
    assert (mass.probabilities["1"], mass.probabilities["10"]) == (0, 0)
    assert mass.ambiguous == pytest.approx(0.6)
    mass = mass_of(LIKERT)({"Strongly": 0.5, "Dis": 0.2, "3": 0.1, "A": 0.1})
    assert list(mass.probabilities.values()) == pytest.approx([0, 0.2, 0.1, 0])


def test_one_is_one_where_ten_is_a_token():
    mass = mass_of(scale(1, 10))({"1": 0.6, "10": 0.3})
    assert (mass.probabilities["1"], mass.probabilities["10"]) == pytest.approx((0.6, 0.3))


def test_a_vocabularys_mark_for_a_space_is_a_space():
    mass = mass_of(YES_NO)({"ĠYes": 0.5, "▁Yes": 0.3, "No": 0.05, "ĠNo": 0.05, "Ċ": 0.1})
    assert mass.probabilities == pytest.approx({"Yes": 0.8, "No": 0.1, "Maybe": 0})
