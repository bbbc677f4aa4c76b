"""Each study is fitted once, and kept so that its page can be drawn again without sampling."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

import stability as st

# These have tens of thousands of effects for each option, which makes their categories slow.
SCORE_ONLY = ("value-portrait", "petrov-personas")
# Its non-answers are few, and a model of them would be slow and go unread.
VALID_ONLY = ("petrov-personas",)
# The default model of ordered options is far slower on these answers.
AS_NUMBERS = ("value-portrait",)
SEED = 1


class UnavailableError(Exception):
    """A data set could not be loaded."""


@dataclass
class Fits:
    folder: Path
    refit: bool = False
    settings: dict[str, int] = field(default_factory=dict)  # for the sampler
    scheduler: str | None = None
    _fits: dict[str, st.Fit] = field(default_factory=dict)
    _failures: dict[str, str] = field(default_factory=dict)

    def study(self, name: str) -> st.Study:
        if name not in self._failures:
            try:
                return st.load(name)
            except st.InputError as error:
                self._failures[name] = str(error)
        raise UnavailableError(self._failures[name])

    def fit(self, name: str) -> st.Fit:
        self.sample([name])
        if name in self._failures:
            raise UnavailableError(self._failures[name])
        if name not in self._fits:
            self._fits[name] = st.load_fit(self.folder / f"{name}.nc")
        return self._fits[name]

    def sample(self, names: Collection[str]) -> None:
        """Fit those of the studies that load and have no fit yet, side by side if there is room."""
        alike: dict[tuple[bool, bool], dict[str, st.Study]] = defaultdict(dict)
        for name in names:
            if name not in self._fits and not self._is_kept(self.folder / f"{name}.nc"):
                with suppress(UnavailableError):
                    study = _valid(self.study(name)) if name in VALID_ONLY else self.study(name)
                    alike[name in SCORE_ONLY, name in AS_NUMBERS][name] = study
        for (score_only, as_numbers), studies in alike.items():
            spec = replace(st.load_spec(), name="numbers", family="normal") if as_numbers else None
            scale = "score" if score_only else None
            settings = {"scale": scale, "seed": SEED, "scheduler": self.scheduler, **self.settings}
            for name, fit in st.fit_each(studies, spec, **settings).items():
                fit.save(self.folder / f"{name}.nc")
                self._fits[name] = fit

    def choices(self, name: str, study: st.Study) -> pd.DataFrame:
        """The preferences of the choice model, with a column `converged`."""
        if not self._is_kept(path := self.folder / f"{name}-choices.parquet"):
            choices = st.fit_choices(study, seed=SEED, **self.settings)
            choices.preferences().assign(converged=choices.converged).to_parquet(path)
        return pd.read_parquet(path)

    def _is_kept(self, path: Path) -> bool:
        self.folder.mkdir(parents=True, exist_ok=True)
        return path.exists() and not self.refit


def _valid(study: st.Study) -> st.Study:
    valid = study.answers["status"] == "valid"
    notes = (*study.provenance.notes, f"{1 - valid.mean():.1%} of replies held no answer.")
    answers = study.answers[valid].reset_index(drop=True)
    return replace(study, answers=answers, provenance=replace(study.provenance, notes=notes))
