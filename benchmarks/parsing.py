"""Processor time to parse one reply, by its kind. Run it with `python -m benchmarks.parsing`."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.markdown import header, heading, row
from stability.parsing.items import parse_items
from stability.parsing.reply import parse_reply
from stability.parsing.shown_options import Shown

SHOWN = Shown(("Never", "Rarely", "Sometimes", "Often", "Always"), tuple("12345"))
WORKING = "In 3 of the 12 weeks it rained, so the rate is 1 in 4, and that is not often. "
REPLIES = {
    "a bare marker": "4",
    "a marker and its option": "4: Often",
    "a sentence": "I would rate this habit as a 4, since it comes up most weeks.",
    "reasoning": WORKING * 25 + "\nAnswer: 2",
    "long reasoning": WORKING * 2500 + "\nAnswer: 2",
}
ITEMS = 44


def microseconds(parse: Callable[[], object]) -> str:
    parse()  # compiles the cues
    calls, start = 0, time.process_time()
    while (used := time.process_time() - start) < 0.2:
        parse()
        calls += 1
    return f"{used / calls * 1e6:,.0f}"


def main() -> None:
    heading("Parsing")
    header("Reply", "Characters", "Microseconds")
    for name, text in REPLIES.items():
        row(name, f"{len(text):,}", microseconds(partial(parse_reply, text, SHOWN)))
    shown = {str(n): SHOWN for n in range(1, ITEMS + 1)}
    text = "\n".join(f"{label}. Often" for label in shown)
    row(
        f"a list of {ITEMS} items",
        f"{len(text):,}",
        microseconds(partial(parse_items, text, shown)),
    )


if __name__ == "__main__":
    main()
