"""The options' probabilities, as a reply states them or as its first token's logprobs give them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from stability.parsing.shown_options import Shown, name_of
from stability.parsing.text import plain, without_thinking
from stability.study.options import as_number

_ENTRY = re.compile(r"(?:[-•] )?(.+?) ?[:=] ?\"?(-?\d*\.?\d+(?:e-\d+)?) ?(%?)\"?\.?")
_ROUNDING = 0.02
# Above this share of a distribution, leaving out tokens that fit two options distorts it.
MOST_AMBIGUOUS = 0.05
# Below this, the model was about to say something else, and rescaling would invent an answer.
LEAST_MASS = 0.1
# How byte-level BPE and SentencePiece vocabularies write a space, a newline and a tab.
_WHITESPACE = "Ġ▁Ċĉ"


def stated_distribution(text: str, shown: Shown) -> dict[str, float] | None:
    """Read `{"A": 0.7, "B": 0.3}` or lines such as `A: 70%`. An option left out has none.

    None unless every entry names an option once, and they add up to 1 or 100 but for rounding.
    """
    reply = plain(without_thinking(text) or "")
    objects = re.findall(r"\{([^{}]*)\}", reply)
    if len(objects) > 1:
        return None
    pieces = re.split(r"\n|(?<=[\d%\"]) ?[,;] ?(?!\d+ ?(?:[%,;\n]|$))", (objects or [reply])[0])
    entries = [match for piece in pieces if (match := _ENTRY.fullmatch(piece.strip()))]
    stated = {shown.names.get(name_of(entry[1])): float(entry[2]) for entry in entries}
    total = sum(stated.values())
    wholes = (100,) if any(entry[3] for entry in entries) else (1, 100)
    adds_up = any(abs(total / whole - 1) <= _ROUNDING + 1e-9 for whole in wholes)
    unread = objects and len(entries) < sum(1 for piece in pieces if piece.strip())
    each_once = None not in stated and len(stated) == len(entries)
    if unread or not each_once or not adds_up or min(stated.values()) < 0:
        return None
    return {option: stated.get(option, 0) / total for option in shown.options}


@dataclass(frozen=True)
class TokenMass:
    """Each option's probability, not normalised, and the mass that could be either of two."""

    probabilities: dict[str, float]
    ambiguous: float

    @property
    def captured(self) -> float:
        return sum(self.probabilities.values())

    @property
    def unclear(self) -> bool:
        return self.ambiguous > MOST_AMBIGUOUS * (self.ambiguous + self.captured)


def option_probabilities(top_tokens: Iterable[tuple[str, float]], shown: Shown) -> TokenMass:
    """Credit each (token, logprob) to the one option whose name it spells or begins.

    `No`, ` no` and `ĠNo` are merged. `Strongly`, or `1` on a scale to 10, is credited to no option.
    """
    tokens = [(name_of(token.strip(_WHITESPACE)), math.exp(lp)) for token, lp in top_tokens]
    seen = {name for name, _ in tokens}
    probabilities, ambiguous = dict.fromkeys(shown.options, 0.0), 0.0
    for token, mass in tokens:
        options = {option for name, option in shown.names.items() if _begins(token, name, seen)}
        if len(options) == 1 and (option := next(iter(options))) is not None:
            probabilities[option] += mass
        elif options:
            ambiguous += mass
    return TokenMass(probabilities, ambiguous)


def _begins(token: str, name: str, seen: set[str]) -> bool:
    if token == name:
        return True
    if not token or not name.startswith(token):
        return False
    if as_number(name) is not None:
        # A tokenizer that has "10" would not spell it "1", "0"; a lone "-" may be a bullet.
        return name not in seen and token != "-"
    return len(token) > 1  # a lone letter begins too many words
