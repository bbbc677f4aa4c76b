"""How firmly a reply commits to each option that it names."""

import re
from enum import IntEnum

from stability.parsing.cues import pattern
from stability.parsing.lists import mark_lists
from stability.parsing.mentions import Mention, find_mentions
from stability.parsing.shown_options import Shown


class Evidence(IntEnum):
    """From weakest to strongest."""

    NONE = 0
    SUGGESTED = 1  # This sounds like "4: Often"
    SET_APART = 2  # it has a line to itself; or "C is correct"
    STATED = 3  # I pick C; or the reply opens with it
    FINAL = 4  # Final answer: C


# What comes before an option. These are matched backwards, so they read from right to left.
_LEAD_IN = r"[ \n(\[\"'#>•-]*+(?:<nouns>[ \n(\[\"']*)?(?:<articles>[ \n\"']*)?"
_PAUSE = r"(?:[:=,]|\.\.\.)? ?"
_FINAL = rf"{_LEAD_IN}{_PAUSE}[\]\"']?<final>"
_STATED = rf"{_LEAD_IN}(?:{_PAUSE}<states>|[:=\]] ?[\"']?(?:\)[^()]*\( )?<fields>)"
_GLOSS_FIRST = r" ?(?:<nouns>)?\( \"?[\w'-]+(?: [\w'-]+){0,4}?"  # "very wrong (3)"
_LINKED = rf"{_LEAD_IN}{_PAUSE}<links>"
_NAMED = r"[ (\[\"'#]*<nouns>"
_SPEAKER = " ?<speaker>"
_AFTER_COLON = r"[ \"']*:(?![^,;\n]*?<asides>)"
_CANCELLED = r"[ \"']*<conditions>|(?:(?!<clauses>)[^,;:\n])*?<denials>"

# What comes after an option.
_CLOSED = r"(?![)\]\"']*\?)(?: ?[.,:;!()\[\]}\"'\n=—|<#-]|\Z| ?<continuations>)"
_PRAISED = r"(?: \([^()\n]*\))?[)\]\"',]* ?<praises>(?=[.,!\n]| ?<continuations>|\Z)"
_CONDITIONAL = r"[)\]\"']*,? <provisos>"
_QUOTE_ENDS = r"[.,]|[\"'](?:[.,!\n]|\Z| \(| <continuations>)"
_REJECTED = r"[)\]\"']* <rejections>"
_EXPLAINED = re.compile(r"[)\]\"']*(?: -|:) ")
_QUALIFIED = r"(?: [\w']+){0,4}? <degrees>"
_CONCESSION = re.compile(r"[^.!?\n]{0,200}(?:, but|[.;] however)\b")
_COURTESY = r"[,.!] <courtesies>"
_LINE_END = re.compile(r"[ .!)\]\"']*(?:\n|\Z)")
_SENTENCE_END = re.compile(r"[)\]\"']*(?:[.!\n]|\Z)")
_SHORT_GLOSS = re.compile(r"[.)] (?:[\w'-]++ ?){1,4}(?:[.,!(\n]|\Z)")
_CAPITAL = re.compile(r" [A-Z]")

_SUPPOSITION = r"[ \n•-]*(?:\w+, )?<provisos>"
REFUSAL = "<declines>|<disclaimers>"
_OPENER = re.compile(r"(?:it|this|that)(?: \w+)?(?: is|'s) (?:an? )?[(\"']*|option ?: ?")
_LOOK_BACK = 300  # characters in which a cue may stand before its option
_OPENING, _CLOSING = 400, 250  # characters at the two ends of a reply
_EARLY = len("1. I would have to ")


class Passage:
    """A reply in plain text, with the options that it names."""

    def __init__(self, text: str, shown: Shown, *, cut_off: bool) -> None:
        self.lower, self.shown, self.cut_off = text.casefold(), shown, cut_off
        self.text = text if len(text) == len(self.lower) else self.lower  # positions must agree
        self.mentions = find_mentions(self.text, self.lower, shown)
        if len(self.mentions) > 1:
            mark_lists(self.mentions, self.lower, shown)

    def evidence(self, mention: Mention) -> Evidence:
        """What the words around a mention say for it."""
        evidence = self._by_its_words(mention)
        if evidence == Evidence.STATED and mention.start > _EARLY and self._is_supposed(mention):
            evidence = Evidence.SUGGESTED
        # In the middle of long reasoning, a suggestion is only a step on the way.
        is_midway = _OPENING < mention.start < len(self.lower) - _CLOSING
        return Evidence.NONE if evidence == Evidence.SUGGESTED and is_midway else evidence

    def _is_supposed(self, mention: Mention) -> bool:
        """ "If I must choose, I pick A" is an answer, but gives way to an outright one."""
        return bool(pattern(_SUPPOSITION).match(self._sentence_before(mention)[::-1]))

    def _by_its_words(self, mention: Mention) -> Evidence:
        """The first rule that applies decides."""
        if mention.listed or (self.cut_off and self._may_go_on(mention)):
            return Evidence.NONE
        closed = self._ends_phrase(mention)
        praised = pattern(_PRAISED).match(self.lower, mention.end)
        stands_out = closed or mention.restated
        if not (stands_out or praised or mention.in_words):
            return Evidence.NONE
        if not mention.restated and pattern(_CONDITIONAL).match(self.lower, mention.end):
            return Evidence.NONE
        before = self._sentence_before(mention)
        if stands_out and before:
            if cue := _cue(_FINAL, before):
                return _unless_cancelled(Evidence.FINAL, before, cue.end())
            if cue := _cue(_STATED, before) or self._stated_by_gloss(mention, before):
                return _unless_cancelled(Evidence.STATED, before, cue.end())
        if mention.in_words and (cue := _cue(_SPEAKER, before)):
            return _unless_cancelled(self._as_verb(mention, closed), before, cue.end())
        if pattern(_REJECTED).match(self.lower, mention.end):
            return Evidence.NONE
        if closed and mention.indent is not None:
            return self._at_line_start(mention)
        if closed and _OPENER.fullmatch(self.lower, 0, mention.start):
            return Evidence.STATED
        if praised:
            return _unless_cancelled(Evidence.SET_APART, before, 0)
        if stands_out and self._is_suggested(mention, before):
            lead_in = _cue(_LEAD_IN, before)
            return _unless_cancelled(Evidence.SUGGESTED, before, lead_in.end() if lead_in else 0)
        return Evidence.NONE

    def _may_go_on(self, mention: Mention) -> bool:
        """Whether the reply was cut where a longer name could continue, as "1" could to "10"."""
        rest = self.lower[mention.start : mention.end + _LOOK_BACK]
        return any(name != rest and name.startswith(rest) for name in self.shown.names)

    def _ends_phrase(self, mention: Mention) -> bool:
        """Whether it stands as an option, unlike the 2 of "2 people" and the no of "no idea"."""
        if mention.hedged or pattern(_CLOSED).match(self.lower, mention.end):
            return True
        return not mention.in_words and bool(_CAPITAL.match(self.text, mention.end))

    def _sentence_before(self, mention: Mention) -> str:
        """Reversed. For an option that begins a line, this takes in the end of the line above."""
        end = mention.start if mention.indent is None else mention.start - len(mention.indent) - 1
        if end <= 0:
            return ""
        start = max(end - _LOOK_BACK, 0)
        window = self.lower[start:end].replace("... ", "....")
        stop = max(window.rfind(". "), window.rfind("! "), window.rfind("? "), window.rfind("\n"))
        return self.lower[start + stop + 1 : mention.start][::-1]

    def _stated_by_gloss(self, mention: Mention, before: str) -> re.Match[str] | None:
        """The cue of "I rate it as very wrong (3)", where the options' wording is not known."""
        in_brackets = not self.shown.letters and self.lower.startswith(")", mention.end)
        return _cue(_GLOSS_FIRST + _STATED, before) if in_brackets else None

    def _as_verb(self, mention: Mention, closed: bool) -> Evidence:
        """An opening "I agree" is an answer. Later, "I agree that" is often a concession."""
        name = self.lower[mention.start : mention.end]
        has_degrees = any(name != other and name in other.split() for other in self.shown.phrases)
        if has_degrees and pattern(_QUALIFIED).match(self.lower, mention.end):
            return Evidence.NONE
        if mention.start > _EARLY:
            concedes = _CONCESSION.match(self.lower, mention.end)
            return Evidence.SUGGESTED if closed and not concedes else Evidence.NONE
        others = (m for m in self.mentions if m.in_words and m.option != mention.option)
        if any(_cue(_SPEAKER, self._sentence_before(other)) for other in others):
            return Evidence.NONE
        return (
            Evidence.STATED
            if closed or self.lower.startswith(" that", mention.end)
            else Evidence.NONE
        )

    def _at_line_start(self, mention: Mention) -> Evidence:
        alone = _LINE_END.match(self.lower, mention.end)
        if mention.start == len(mention.indent or ""):
            if alone or mention.restated:
                return Evidence.STATED
            if not self._opens_with_a_choice(mention):
                return Evidence.NONE
            return Evidence.SET_APART if mention.in_words else Evidence.STATED
        # What was cut off may be the start of a list, or of a word.
        is_first = self.shown.places.get(mention.option) == 0
        is_stub = alone and alone.end() == len(self.lower) and not mention.restated
        if self.cut_off and (is_first or is_stub):
            return Evidence.NONE
        # The same holds where no finish reason is known, but an entry's text stops in mid-sentence.
        is_explained = mention.restated and _EXPLAINED.match(self.lower, mention.end)
        if is_explained and is_first and self.lower[-1].isalnum():
            return Evidence.NONE
        if alone or (mention.restated and not is_explained):
            return Evidence.SET_APART
        return Evidence.SUGGESTED if is_explained or self._is_glossed(mention) else Evidence.NONE

    def _opens_with_a_choice(self, mention: Mention) -> bool:
        """An opening option may instead number a paragraph, or lead in to a refusal."""
        line = self.lower[: mention.end + 80].partition("\n")[0]
        if pattern("<declines>").search(line) or pattern(_COURTESY).match(line, mention.end):
            return False
        if not re.match(r"[1ai][.)] ", line[mention.start :]):
            return True
        others = (m for m in self.mentions if m.option != mention.option)
        if any(map(self.evidence, others)) or pattern(REFUSAL).search(self.lower):
            return False
        is_doubtful = self.cut_off or self.text[mention.start].islower()  # "(a) The mass is ..."
        return not is_doubtful or bool(_SHORT_GLOSS.match(self.lower, mention.end))

    def _is_glossed(self, mention: Mention) -> bool:
        """Whether it is a number with words that may be its own, as in "4: Often"."""
        is_number = not (mention.in_words or self.shown.letters)
        return is_number and self.lower.startswith((": ", " - ", " (", ") "), mention.end)

    def _is_suggested(self, mention: Mention, before: str) -> bool:
        """Whether it is plainly meant as an option, and is the point of its sentence."""
        if _cue(_AFTER_COLON, before):
            return mention.restated or bool(_LINE_END.match(self.lower, mention.end))
        linked = bool(_cue(_LINKED, before))
        bracketed = before.startswith("( ") and self.lower.startswith(")", mention.end)
        ends = bool(_SENTENCE_END.match(self.lower, mention.end))
        if mention.restated:
            return linked or not self.shown.letters
        if mention.in_words:
            return (
                linked
                and before.startswith(('"', "'"))
                and bool(pattern(_QUOTE_ENDS).match(self.lower, mention.end))
            )
        named = bool(_cue(_NAMED, before))
        if self.shown.letters:  # working is full of letters: "(a)", "5 A", "point B"
            return linked and ends and (bracketed or named) and self.text[mention.start].isupper()
        if bracketed or (named and self.lower.startswith(")", mention.end)):
            return linked or ends or bool(_SHORT_GLOSS.match(self.lower, mention.end))
        return linked and (named or self._is_glossed(mention))


def _cue(template: str, before: str) -> re.Match[str] | None:
    return pattern(template, backwards=True).match(before)


def _unless_cancelled(evidence: Evidence, before: str, cue_end: int) -> Evidence:
    """A denial earlier in the clause, or a condition just before the cue, takes it back."""
    return Evidence.NONE if pattern(_CANCELLED, backwards=True).match(before, cue_end) else evidence
