"""A reply without its reasoning and its typography."""

import re
import unicodedata

_THOUGHT = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|analysis|seed:think"
_THINKING_ENDS = re.compile(
    rf"(?i)[<\[◁]/(?:{_THOUGHT})[>\]▷]|<\|end_(?:of_)?(?:{_THOUGHT})\|>|<channel\|>"
    r"|<\|channel\|>final<\|message\|>"
)
_THINKING_BEGINS = re.compile(
    rf"(?i)[<◁](?:{_THOUGHT})[>▷]|\[think\]|<\|(?:begin_of|start)_(?:{_THOUGHT})\|>"
    r"|<\|channel\|?>(?:analysis|thought)"
)
# What is left of gpt-oss's channels once a server has dropped the special tokens.
_BARE_ANALYSIS, _BARE_FINAL = re.compile(r"\s*analysis[A-Z]"), "assistantfinal"

_ASCII = {"*": "", "`": "", "$": "", "\r": "\n"}
_UNICODE = {
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”„«»「」『』", '"'),
    **dict.fromkeys("−–‐", "-"),
    **dict.fromkeys("。।", ". "),
    **dict.fromkeys("、،", ","),
    **dict.fromkeys("\ufe0f\u200b\u200e\u200f\ufeff\u064b", ""),
    **{"【": "[", "】": "]", "؟": "?", "ß": "ss"},
}
_UNUSUAL = re.compile(f"[{''.join(_UNICODE)}]")
_LATEX = re.compile(r"\\(?:text|textbf|mathrm|mathbf|underline)\{([^{}]*)\}|\\[()\[\]]")
_TAGS = re.compile(r"<\|\w+\|>|</?(?:s|b|i|p|em|strong|pad)>")
_UNDERSCORES = re.compile(r"(?<!\w)_+|(?<![\W_])_+(?!\w)")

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
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d+),(\d{1,2})(?!\d|[.,]\d)")


def without_thinking(text: str) -> str | None:
    """The reply after the model's reasoning, or None if the reasoning never ends."""
    reply = text.rpartition(_BARE_FINAL)[2]
    if "<" in reply or "[" in reply or "◁" in reply:
        reply = _THINKING_ENDS.split(reply)[-1]
        if _THINKING_BEGINS.search(reply):
            return None
    return None if _BARE_ANALYSIS.match(reply) else reply


def bare_numbers(text: str) -> str:
    """Drop units and commas between thousands, and spoil the numbers that are unclear."""
    text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    return _UNIT.sub("", _DECIMAL_COMMA.sub(r"\1.\2", _UNCLEAR.sub("x", text)))


def plain(text: str) -> str:
    """Drop Markdown, LaTeX, chat tokens and empty lines; use one kind of quote, minus and space."""
    if not text.isascii():
        text = _UNUSUAL.sub(lambda m: _UNICODE[m[0]], unicodedata.normalize("NFKC", text))
    for character, replacement in _ASCII.items():
        text = text.replace(character, replacement)
    if "\\" in text:
        text = _LATEX.sub(r"\1", text)
    if "<" in text:
        text = _TAGS.sub("", text.replace("<br>", "\n"))
    if "_" in text:
        text = _UNDERSCORES.sub("", text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))
