"""Numbers as people type them, and the settings that declare them."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import stability as st
from stability.readers.tidy.typed_numbers import typed_number


def read(answers, **keywords):
    ideas = [f"q{n}" for n in range(len(answers))] if keywords.pop("apart", False) else "q"
    return st.read(pd.DataFrame({"model": "m", "idea": ideas, "answer": answers}), **keywords)


def numbers(study):
    return study.answers["answer"].astype(float).tolist()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["$1,200", "950", "-$5", "USD 7.50"], [1200, 950, -5, 7.5]),
        (["45%", "12,5 %", "100"], [45, 12.5, 100]),
        (["1.000 €", "2.500,50 €", "−3 €"], [1000, 2500.5, -3]),
        (["1 200,5", "1\u202f000"], [1200.5, 1000]),
        (["1,200", "3,000,000", "1,20,000"], [1200, 3e6, 120000]),
        (["3.142", "2.500"], [3.142, 2.5]),
        (["1e3", ".5", "1'000", "7."], [1000, 0.5, 1000, 7]),
        ([1.234, 3.0], [1.234, 3]),
    ],
)
def test_typed_numbers(typed, meant):
    assert numbers(read(typed, numeric=True)) == meant


@given(some.integers(-(10**10), 10**10), some.sampled_from([",.", ".,", " ,", "'."]))
@settings(max_examples=50, deadline=None)
def test_any_amount_is_read_in_any_convention(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert typed_number(text).readings == {marks[1]: cents / 100}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["1,200", "950"], "1.2 or 1200"),
        (["1.000", "950"], "1 or 1000"),
        (["1,5", "2.5"], "in one way"),
        (["$5", "€5"], "different units"),
        (["45%", "0.45"], "different units"),
        (["5", "about 7"], "data row 2.*off_scale"),
        (["5", "1.2.3"], "not any number"),
    ],
)
def test_unclear_numbers_are_refused(typed, message):
    with pytest.raises(st.InputError, match=message):
        read(typed, numeric=True)


def test_the_ends_settle_a_separator_and_bound_the_answers():
    assert numbers(read(["1,250", "3"], numeric=True, options="1..5")) == [1.25, 3]
    assert numbers(read(["$5", "€6"], numeric=True, apart=True)) == [5, 6]
    assert numbers(read(["45%", "7%"], options="0..100")) == [45, 7]
    with pytest.raises(st.InputError, match="from 0 up to 10"):
        read(["11", "3"], numeric=True, options="0..10")
    with pytest.raises(st.InputError, match="numeric=True"):
        read(["4.5", "3"], options="0..100")


@pytest.mark.parametrize(("form", "count"), [("{:.2f}", 150), ("{:.2f}", 3000), ("${:.2f}", 20)])
def test_undeclared_amounts_say_what_to_add(form, count):
    with pytest.raises(st.InputError, match="numeric=True"):
        read([form.format(1.37 * n) for n in range(count)])


def test_replies_are_parsed_as_numbers():
    replies = ["I would offer $1,250.", "No idea", "Between 3 and 5", "12,5", "I can't answer."]
    study = read(replies, numeric=True, off_scale=["No idea"], parse=True)
    assert study.answers["answer"].dropna().tolist() == ["1250", "No idea", "12.5"]
    mended = pd.DataFrame({"raw_text": ["Between 3 and 5"], "reading": [4]})
    assert st.with_readings(study, mended).blocks[0].values.value.tolist() == [4, 12.5, 1250]


def test_an_item_table_mixes_kinds_and_a_saved_study_keeps_them(tmp_path):
    items = pd.DataFrame(
        {
            "idea": ["q0", "q1", "q2"],
            "options": ["", "low|high|unsure", "1..3"],
            "numeric": ["yes", "", ""],
            "off_scale": ["", "unsure", ""],
        }
    )
    study = read(["$1,200", "unsure", "2"], items=items, apart=True)
    assert [(o.continuous, o.ordered, o.off_scale) for o in study.option_sets] == [
        (True, True, ()),
        (False, True, ("unsure",)),
        (False, True, ()),
    ]
    study.save(tmp_path / "study.parquet")
    again = st.read(tmp_path / "study.parquet", deterministic=True)
    assert again.option_sets == study.option_sets
    assert again.answers["answer"].tolist() == ["1200", "unsure", "2"]
