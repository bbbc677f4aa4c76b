"""A reply whose answer is any number, such as an amount of money or a rating from 0 to 100."""

import math

from stability.parsing.reply import Parsed, parse_reply
from stability.parsing.shown_options import Shown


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
    return parse_reply(text, Shown((), bounds=(low, high)), finish_reason=finish_reason)
