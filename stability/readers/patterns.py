"""Patterns such as `runs/{model}/*.csv`, which name the pieces of a path or an id."""

import re

from stability.errors import InputError

_PIECE = re.compile(r"(\{\w+\}|\*\*/|\*|\?|\[[^\]/]+\])")


def placeholders(pattern: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\{(\w+)\}", pattern)))


def as_glob(pattern: str) -> str:
    return re.sub(r"(?:\*?\{\w+\})+\*?", "*", pattern)


def fields_of(
    text: str, pattern: str, character: str = ".", flags: int = 0
) -> dict[str, str] | None:
    """The text in each placeholder's place, or None where the pattern does not fit."""
    longest, shortest = (
        re.fullmatch(_regex(pattern, character, laziness), text, flags) for laziness in ("", "?")
    )
    if not longest or not shortest:
        return None
    if longest.groupdict() != shortest.groupdict():
        raise InputError(
            f"{text!r} fits {pattern!r} in two ways: {longest.groupdict()} or "
            f"{shortest.groupdict()}. Spell out more of the pattern."
        )
    return longest.groupdict()


def _regex(pattern: str, character: str, laziness: str) -> str:
    wildcards = {"**/": f"(?:.*/)?{laziness}", "*": f"{character}*{laziness}", "?": character}
    regex = ""
    for position, piece in enumerate(_PIECE.split(pattern)):
        if position % 2 == 0:
            regex += re.escape(piece)
        elif not piece.startswith("{"):
            regex += wildcards.get(piece, piece.replace("[!", "[^"))
        elif not (name := piece[1:-1]).isidentifier():
            raise InputError(f"{piece} cannot name a facet. Begin the name with a letter.")
        elif f"(?P<{name}>" in regex:
            regex += f"(?P={name})"
        else:
            regex += f"(?P<{name}>{character}+{laziness})"
    return regex
