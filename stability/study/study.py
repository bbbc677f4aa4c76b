"""The validated answer table."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from stability._display import card
from stability._files import replacing
from stability.errors import InputError, listing, setting
from stability.study.answer_matching import Declared, assign_options, match_answers
from stability.study.categoricals import codes_of, drop_unused, recode
from stability.study.design.cells import Cells, count_blocks
from stability.study.design.pooled import Pooled, pool
from stability.study.design.side_experiments import SideExperiment, find_side_experiments
from stability.study.instrument import Instrument
from stability.study.item_table import clean_items, further_columns, keys_of
from stability.study.names import IDEA, TARGET
from stability.study.options import Options, as_labels
from stability.study.right_answers.targets import UNUSABLE_TARGET, revised_ideas, with_targets
from stability.study.selection import choose_levels, selection_note
from stability.study.validation import choose_facets, clean_columns, rename_columns


@dataclass(frozen=True)
class Provenance:
    """Where the answers came from. Reports print all of it."""

    name: str = "answers"
    source: str = ""  # a citation or a file name
    sha256: str = ""  # of the input files
    simulated: bool = False
    notes: tuple[str, ...] = ()
    validity_known: bool = True  # False where invalid replies were dropped or retried uncounted

    def noting(self, *notes: str) -> Self:
        """This provenance with further notes, each once."""
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))


@dataclass(frozen=True, eq=False)
class Study:
    """One row for each answer, with the options it was chosen from. Build it with `from_frame`.

    `answers` has a categorical column for each facet, `answer` (missing unless `status` is
    valid), `status`, and `option_set`, a position in `option_sets`. It may also have `repeat`,
    `run`, `count`, `probability`, `raw_text`, `target` (the right answer), `shown` (the options in
    the order shown) and `markers` (what stood before them).
    `roles` gives each facet's role. `keys` has each idea's `instrument`, `subscale` and `reverse`,
    and `item_columns` its values in the item table's further columns, as text.
    """

    answers: pd.DataFrame
    roles: Mapping[str, str]
    option_sets: tuple[Options, ...]
    keys: pd.DataFrame | None = None
    deterministic: bool = False
    provenance: Provenance = field(default_factory=Provenance)
    instruments: tuple[Instrument, ...] = ()
    item_columns: pd.DataFrame | None = None

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        options: Sequence[object] | None = None,
        ordered: bool | None = None,
        shared: bool | None = None,
        numeric: bool = False,
        off_scale: Sequence[object] = (),
        facets: Sequence[str] | None = None,
        roles: Mapping[str, Sequence[str]] | None = None,
        columns: Mapping[str, str] | None = None,
        items: pd.DataFrame | None = None,
        missing: Sequence[object] = (),
        deterministic: bool = False,
        provenance: Provenance | None = None,
    ) -> Self:
        """Validate a table with one row for each answer.

        Parameters
        ----------
        options
            The possible answers, in order. Taken from the answers if `items` has none either.
        ordered, shared
            By default numbers are ordered, and bare letters mean something else for each idea.
        numeric
            The answers are any real numbers, between the ends of `options` if those are given.
        off_scale
            Options such as "Don't know", which count as categories but have no score.
        facets
            By default, whichever of model, idea, perturbation, profile and elicitation exist.
        roles
            Your own facets by role, as in ``{"perturbation": ["template", "order"]}``.
        columns
            Your column for each of our names, as in ``{"profile": "persona"}``.
        items
            Each idea's `options`, `instrument`, `subscale`, `reverse` key and `target`, and any
            further columns.
        missing
            Codes that stand for no answer, as in ``[99]``.
        deterministic
            Asking again would give the same answer.
        provenance
            Where the answers came from, for reports.
        """
        frame = rename_columns(frame, columns or {})
        role_of = choose_facets(frame, facets, roles or {})
        names = list(role_of)
        answers = clean_columns(frame, names, as_labels(missing))
        items = None if items is None else clean_items(items, names)
        declared = Declared(options, ordered, shared, numeric, as_labels(off_scale))
        scored = TARGET not in names
        answers = with_targets(answers, items, options) if scored else answers
        if scored and TARGET in (columns or {}) and TARGET not in answers:
            raise InputError(UNUSABLE_TARGET)
        chosen = ["answer", TARGET] if scored and TARGET in answers else ["answer"]
        option_sets, option_set = assign_options(answers, names, items, declared)
        for name in chosen:
            answers[name] = match_answers(answers[name], option_set, option_sets)
        answers["option_set"] = option_set
        keys = further = None
        if items is not None and IDEA in answers:
            keys = keys_of(items, answers[IDEA].cat.categories)
            further = further_columns(items, names, answers[IDEA].cat.categories)
        if keys is not None and _reversed_without_ends(answers, keys, option_sets):
            raise InputError(
                "A reverse key mirrors an answer about the middle of its scale, and the answers "
                f"cannot show where the scale ends. Declare the options ({setting('options')})."
            )
        if keys is not None and "instrument" not in role_of and keys["instrument"].nunique() > 1:
            instrument = recode(keys["instrument"].replace("", "other")).array
            answers["instrument"] = instrument[codes_of(answers[IDEA])]
            names.insert(names.index(IDEA), "instrument")
            role_of = {name: role_of.get(name, IDEA) for name in names}
        provenance = provenance or Provenance()
        if TARGET in chosen and len(revised := revised_ideas(answers)):
            provenance = provenance.noting(
                f"The right answer to {listing(revised, 3)} differs between models, as when a key "
                "is revised. Each model is scored by its own."
            )
        return cls(answers, role_of, option_sets, keys, deterministic, provenance, (), further)

    @property
    def facets(self) -> tuple[str, ...]:
        """The columns whose levels together define a cell."""
        return tuple(self.roles)

    @property
    def has_target(self) -> bool:
        """Whether the column `target` of `answers` holds right answers."""
        return TARGET in self.answers and TARGET not in self.roles

    @cached_property
    def blocks(self) -> tuple[Cells, ...]:
        """Counts of valid answers, largest block first. Most studies are one block.

        Answers with different options, or from designs that share no level, are kept apart.
        """
        return count_blocks(self.answers, self.facets, self.option_sets, self.deterministic)

    @cached_property
    def pooled(self) -> dict[str, Pooled]:
        """A survey with mixed scales as one block, for the scales `category` and `score`.

        It is empty unless the blocks have different ideas and otherwise the same design. For
        categories, options are compared by position within each idea. For scores, each idea's
        scale is put on 0 to 1 by its ends, and the cells are already `scored`.
        """
        return pool(self.blocks, self.roles, self.keys)

    @cached_property
    def side_experiments(self) -> tuple[SideExperiment, ...]:
        """Levels that only some models ran, and in few prompts. The shares leave them out.

        They are found from what was asked, so they are the same for every scale and block.
        """
        asked = (self.answers["status"] != "error").to_numpy() & ((replies := self.replies) > 0)
        levels = self.answers[list(self.facets)]
        if not asked.all():
            levels, replies = levels[asked], replies[asked]
        return find_side_experiments(levels, replies, self.roles, self.blocks)

    @property
    def weights(self) -> np.ndarray:
        """How many sampled replies each row stands for; none if it gives a probability."""
        weights = np.asarray(self.answers.get("count", np.ones(len(self.answers), np.int64)))
        if "probability" in self.answers:
            weights = np.where(self.answers["probability"].notna(), 0, weights)
        return weights

    @property
    def replies(self) -> np.ndarray:
        """How many replies each row stands for. A repeat's probabilities are one reply."""
        replies = self.weights.copy()
        if "probability" in self.answers:
            # Valid sorts first, so a distribution is a non-answer only if none of it is valid.
            given = self.answers[self.answers["probability"].notna()].sort_values("status")
            draws = [name for name in ("run", "repeat") if name in given]
            replies[given.drop_duplicates([*self.facets, *draws]).index] = 1
        return replies

    @property
    def sha256(self) -> str:
        """The hash of the input files or, for a frame, of its rows in any order."""
        if self.provenance.sha256:
            return self.provenance.sha256
        rows = np.sort(pd.util.hash_pandas_object(self.answers, index=False).to_numpy())
        return hashlib.sha256(rows.tobytes()).hexdigest()

    def select(self, **levels: object) -> Self:
        """The answers at the given levels, as in ``select(model=["a", "b"], profile="self")``."""
        if not levels:
            return self
        keep = np.ones(len(self.answers), bool)
        notes = []
        for facet, wanted in levels.items():
            if facet not in self.facets:
                raise InputError(f"{facet!r} is not a facet. Select by {listing(self.facets)}.")
            names = choose_levels(facet, wanted, self.answers[facet].cat.categories)
            keep &= self.answers[facet].isin(names).to_numpy()
            notes.append(selection_note(facet, names))
        if not self.answers["answer"][keep].notna().any():
            raise InputError("No valid answer has all the selected levels. Select more widely.")
        answers = drop_unused(self.answers[keep], self.facets)
        return replace(self, answers=answers, provenance=self.provenance.noting(*notes))

    def with_refusal_as_option(self) -> Self:
        """The study with 'refusal' as one more option, which makes the options unordered."""
        refused = self.answers["status"] == "refusal"
        if not refused.any():
            raise InputError("No row has the status 'refusal'. Mark refusals in a 'status' column.")
        if any(options.continuous for options in self.option_sets):
            raise InputError("A refusal cannot be an option where the answers are any numbers.")
        if "refusal" in self.answers["answer"].cat.categories:
            raise InputError("'refusal' is an option already. Give it as the answer of those rows.")
        answers = self.answers.assign(
            answer=self.answers["answer"].cat.add_categories("refusal").mask(refused, "refusal"),
            status=self.answers["status"].mask(refused, "valid"),
        )
        option_sets = tuple(
            replace(options, labels=(*options.labels, "refusal"), ordered=False, off_scale=())
            for options in self.option_sets
        )
        provenance = self.provenance.noting("A refusal counts as an option.")
        return replace(self, answers=answers, option_sets=option_sets, provenance=provenance)

    @property
    def off_scale(self) -> np.ndarray:
        """Which rows have an answer that is off the scale."""
        found = np.zeros(len(self.answers), bool)
        for words in {options.off_scale for options in self.option_sets} - {()}:
            applies = np.array([options.off_scale == words for options in self.option_sets])
            found |= (
                applies[self.answers["option_set"]] & self.answers["answer"].isin(words).to_numpy()
            )
        return found

    def on_scale(self) -> Self:
        """The study in which an answer off the scale is no answer, as in `Cells.scored`."""
        if not any(options.off_scale for options in self.option_sets):
            return self
        off, scales = self.off_scale, [options.on_scale for options in self.option_sets]
        distinct = tuple(dict.fromkeys(scales))
        answers = self.answers.assign(
            answer=self.answers["answer"].mask(off),
            status=self.answers["status"].mask(off, "unparsed"),
            option_set=np.array(list(map(distinct.index, scales)))[self.answers["option_set"]],
        )
        return replace(self, answers=answers, option_sets=distinct)

    @property
    def games(self) -> list[Instrument]:
        """The dilemma games in which the study has a valid answer."""
        games = [instrument for instrument in self.instruments if instrument.game]
        valid = self.answers["answer"].notna()
        answered = set(self.answers[IDEA][valid].unique() if games else ())
        return [game for game in games if answered & set(game.ideas)]

    def answered(self) -> Self:
        """The study of whether a reply is valid, 'no' or 'yes'. Failed calls are left out."""
        replies = self.replies
        asked = (self.answers["status"] != "error").to_numpy() & (replies > 0)
        rows = self.answers[asked]
        frame = rows[list(self.facets)].assign(
            answer=pd.Categorical.from_codes(
                (rows["status"] == "valid").astype(int), ["no", "yes"]
            ),
            status=pd.Categorical.from_codes(np.zeros(len(rows), int), dtype=rows["status"].dtype),
            count=replies[asked],
            option_set=0,
        )
        answers = drop_unused(frame, self.facets)
        options = Options(("no", "yes"))
        return replace(self, answers=answers, option_sets=(options,), keys=None, instruments=())

    def save(self, path: str | Path) -> None:
        """Write a Parquet file that `stability.read` opens with its options and provenance."""
        from stability.study.parquet import write_study

        with replacing(path) as draft, draft.open("wb") as file:
            write_study(self, file)

    def __repr__(self) -> str:
        design = " × ".join(f"{self.answers[name].nunique()} {name}" for name in self.facets)
        return f"<Study {self.provenance.name!r}: {len(self.answers):,} rows, {design}>"

    def _repr_html_(self) -> str:
        levels = [self.answers[name].cat.categories for name in self.facets]
        facets = {
            "facet": self.facets,
            "role": list(self.roles.values()),
            "levels": [len(own) for own in levels],
            "first levels": [listing(own, 3) for own in levels],
        }
        statuses = self.answers["status"].value_counts()
        notes = [
            "Rows: " + ", ".join(f"{n:,} {status}" for status, n in statuses.items() if n) + ".",
            *(f"Options: {options.in_words}." for options in self.option_sets[:3]),
            *self.provenance.notes,
        ]
        return card(f"Study {self.provenance.name}", pd.DataFrame(facets), notes=notes)


def _reversed_without_ends(
    answers: pd.DataFrame, keys: pd.DataFrame, option_sets: Sequence[Options]
) -> bool:
    unknown = np.array([not o.declared or (o.continuous and not o.ends) for o in option_sets])
    if not unknown.any():
        return False
    reverse = keys["reverse"].to_numpy()[codes_of(answers[IDEA])]
    return bool((reverse & unknown[answers["option_set"]]).any())
