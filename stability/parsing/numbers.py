"""A reply whose answer is any number, such as an amount of money or a rating from 0 to 100."""

import math
import re
from dataclasses import replace

from stability.parsing.reply import CUT_OFF, Parsed, parse_reply
from stability.parsing.shown_options import Shown
from stability.study.options import spelling

_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_UNIT = re.compile(
    r"(?i)(?:US)?[$€£¥₹] ?(?=\d)"
    r"|(?<=\d) ?(?:\\?%|[$€£¥₹元円]|(?:percent|dollars?|euros?|pounds?|usd|eur|tokens?|coins?)\b)"
)
# "2 Million" is not 2, and "1.000" is a thousand in much of the world.
_UNCLEAR = re.compile(
    r"(?i)(?<=\d) (?=thousand|million|billion|trillion|[kmb]\b)|(?<=\d)(?=[万亿千百])"
    r"|(?<=[1-9]\.000)(?!\d)|(?<=[1-9]0\.000)(?!\d)|(?<=[1-9]00\.000)(?!\d)"
)
_NUMBER = re.compile(r"[-−]?\d+(?:\.\d+)?")


def parse_number(
    text: str, *, low: float = -math.inf, high: float = math.inf, finish_reason: str | None = None
) -> Parsed:
    """Read the number that a reply gives as its answer, by the same rules as `parse_reply`.

    Currency, percent signs and commas between thousands are dropped. A range is no answer.

    Parameters
    ----------
    text
        The reply.
    low, high
        The limits of the scale. A number outside them is no answer.
    finish_reason
        Why the provider ended the reply, as in "length" or "content_filter".

    Returns
    -------
    Parsed
        `answer` (the number as text, as in "12.5"), `status` and `raw_text`.
    """
    reply = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    reply = _UNIT.sub("", _UNCLEAR.sub("x", reply))
    if finish_reason in CUT_OFF:
        reply = reply.rstrip("0123456789.,")  # more digits may have been coming
    # Every number in the reply is an option. The top of the scale tells 70/100 from 7/10.
    numbers = {spelling(number) for number in _NUMBER.findall(reply)}
    numbers |= {spelling(high)} if math.isfinite(high) else set()
    options = sorted((number for number in numbers if low <= float(number) <= high), key=float)
    parsed = parse_reply(reply, Shown(tuple(options)), finish_reason=finish_reason)
    return replace(parsed, raw_text=text)
