"""Amounts and ratings as people type them, such as `$1,200`, `45%` or `12,5`."""

import re
import unicodedata
from collections.abc import Mapping, Set
from typing import NamedTuple

import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import as_text, recode
from stability.study.options import spelling

_UNIT = r"(?:US|[ACR])?\$|[€£¥₹₩₽元円%]|USD|EUR|GBP|CHF|JPY|CNY|INR"
_TYPED = re.compile(
    rf"(?P<sign>[-+−–]?) ?(?P<before>{_UNIT})? ?(?P<late_sign>[-−–]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?) ?(?P<after>{_UNIT})?"
)
_SAME_UNIT = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_WITH_A_POINT = ("$", "£", "¥", "₹")  # after these, a comma is between thousands
_FORMS = {  # by decimal mark; India groups its digits as in 1,20,000
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{between}]\d{{2,3}})*[{between}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, between in ((".", ",'’ "), (",", ".'’ "))
}


class Typed(NamedTuple):
    unit: str
    readings: dict[str, float]  # by the decimal mark that it would have


def typed_number(text: str) -> Typed | None:
    found = _TYPED.fullmatch(unicodedata.normalize("NFKC", text))
    if not found or (found["sign"] and found["late_sign"]):
        return None
    sign = -1 if found["sign"].strip("+") or found["late_sign"] else 1
    unit = found["before"] or found["after"] or ""
    readings = {
        mark: sign * float(re.sub(rf"[^\d{mark}eE+-]", "", found["digits"]).replace(",", "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(found["digits"])
    }
    if len(readings) > 1 and _SAME_UNIT.get(unit, unit) in _WITH_A_POINT and "," in text:
        del readings[","]
    return Typed(_SAME_UNIT.get(unit, unit), readings) if readings else None


def plain_numbers(
    frame: pd.DataFrame, ideas: pd.Series, limits: tuple[float, float], kept: Set[str]
) -> pd.Series:
    """The column `answer` without units and separators. Other text, and `kept` spellings, stay.

    One decimal mark holds for the whole column. `limits` rule out readings beyond the scale.
    """
    if pd.api.types.is_numeric_dtype(frame["answer"]):
        return frame["answer"]
    answer = recode(frame["answer"], as_text)
    texts = answer.cat.categories.to_list()
    texts = [text for text in texts if spelling(text) not in kept] if kept else texts
    typed = {text: own for text in texts if (own := typed_number(text))}
    mark = _decimal_mark(typed, limits)
    numbers = {text: own.readings[mark] for text, own in typed.items()}
    if any(own.unit for own in typed.values()):
        _refuse_mixed_units(pd.DataFrame({"idea": ideas, "text": answer}), typed, numbers)
    return answer.map(lambda text: numbers.get(text, text), na_action="ignore")


def _decimal_mark(typed: Mapping[str, Typed], limits: tuple[float, float]) -> str:
    evidence = {next(iter(own.readings)): t for t, own in typed.items() if len(own.readings) == 1}
    if len(evidence) > 1:
        raise InputError(
            f"The answer {evidence['.']!r} has a decimal point or commas between thousands, but "
            f"{evidence[',']!r} has a decimal comma. Write all the numbers in one way."
        )
    if evidence:
        return next(iter(evidence))
    unclear = {text: own for text, own in typed.items() if own.readings["."] != own.readings[","]}
    low, high = limits
    fitting = [m for m in ".," if all(low <= own.readings[m] <= high for own in unclear.values())]
    if len(fitting) < 2 or not unclear:
        return (*fitting, ".")[0]
    # A program that writes three decimals writes them for every number, and no unit.
    if len(unclear) == len(typed) and not any("," in t or own.unit for t, own in typed.items()):
        return "."
    text, own = next(iter(unclear.items()))
    small, large = sorted(own.readings.values(), key=abs)
    raise InputError(
        f"The answer {text!r} could be {small:g} or {large:g}, and no other answer shows which. "
        "Write the numbers without separators between thousands or, for the smaller reading, "
        f"give the ends of the scale, as in {setting('options', '0..100')}."
    )


def _refuse_mixed_units(
    rows: pd.DataFrame, typed: Mapping[str, Typed], numbers: Mapping[str, float]
) -> None:
    """A number with no unit has that of the others, but 0.45 beside 45% may be a fraction."""
    rows = rows[rows["text"].isin(list(typed))].drop_duplicates()
    for _, texts in rows.groupby("idea")["text"]:
        examples = {typed[text].unit: text for text in texts if typed[text].unit}
        bare = {numbers[text]: text for text in texts if not typed[text].unit}
        if "%" in examples and 0 < max(bare, default=0) <= 1 and any(n % 1 for n in bare):
            examples[""] = next(text for number, text in bare.items() if number % 1)
        if len(examples) > 1:
            raise InputError(
                f"The answers {listing(examples.values())} to one question seem to be in "
                "different units. Convert them to one."
            )
