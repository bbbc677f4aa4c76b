"""Which way, and how far, each level of a facet moves the answers."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stability.decisions.measure import SCORE, measure_named
from stability.decisions.paired.cell_table import CellTable, listed_groups
from stability.decisions.paired.means import Groups, Means, sampled_facets
from stability.decisions.paired.pairs import Differences, Strata
from stability.decisions.paired.points import Points
from stability.decisions.paired.runs import run_variance
from stability.errors import InputError, listing, setting
from stability.metrics.run_dependence import RUN
from stability.psychometrics.subscales import memberships
from stability.study.categoricals import codes_of, combinations, level_named
from stability.study.names import IDEA
from stability.study.right_answers.graded import ACCURACY, graded
from stability.study.study import Study

MEAN = "mean of all levels"
DISTANCE = "distance"
SMALLEST = 0.05  # of the measure's range: the default smallest effect of interest
SMALL_IN_SDS = 0.2  # the same where the scale lacks an end (Cohen 1988)
LIMITS = ("estimate", "lower", "upper", "simultaneous_lower", "simultaneous_upper")
DISTANCES = (DISTANCE, "distance_lower", "distance_upper")
DETAILS = ("verdict", "smallest", "measure", "facet", "against", "ideas", "sampled", "note")
RANGE = "range"

_NO_PAIR = "No cell at this level has a partner with this measure."
_NO_INTERVAL = "One pair of cells without repeats gives no interval."
_SHARED = "Compared on the options that both levels have."
_NONE_SHARED = (
    "Where options change, they are matched by their text, and a number or a letter only if both "
    "scales end alike."
)


def effects(
    study: Study,
    facet: str,
    against: object = None,
    by: str | Collection[str] | None = None,
    option: object = None,
    *,
    subscale: str | None = None,
    measure: str | None = None,
    fixed: str | Collection[str] = (),
    smallest: float | None = None,
) -> pd.DataFrame:
    """The signed effect of each level of a facet, paired within ideas. No sampler is used.

    An effect is the mean, over ideas, of the difference between cells that agree in every other
    facet. As in `Fit.compare`, those count as sampled, models aside, and the error variance is
    Σ σ²_S / n_S over their sets S. With one sampled facet this is the paired t-test.

    Parameters
    ----------
    facet, against
        The facet, and its reference level. By default, levels are set against their mean.
    by
        Facets, "subscale", "instrument" or columns of the item table. By default, the model.
    option
        Measure this option's rate, and not the reverse-keyed score. A column of the item table, or
        a mapping from ideas, gives each idea its own. Of unordered options the default is the
        likes of yes or true, or else the first.
    subscale
        Only the ideas of this subscale, instrument or "instrument/subscale".
    measure
        "accuracy" is the default if the study has a `target`, and else "score". "distance" is
        ½ Σ (p - q)² between two answer distributions, less sampling noise; it needs repeats.
    fixed
        Facets or roles whose levels are all that matter, and no sample.
    smallest
        The smallest effect of interest. By default 5% of the measure's range, or 0.05² in distance.
        For numbers without ends it is a fifth of the SD of the answers to one idea.

    Returns
    -------
    DataFrame
        `level`, the columns of `by`, `estimate`, and its 95% limits `lower` and `upper`.
        `simultaneous_lower` and `simultaneous_upper` hold for all rows at once. `verdict` sets the
        plain limits against ±`smallest`: `higher`, `lower`, `negligible`, `nonzero` or
        `inconclusive`. `measure`, `facet`, `against`, `ideas`, `sampled` and `note` say what was
        estimated. Unordered options add `distance`, `distance_lower` and `distance_upper`.
    """
    measure = measure_named(study, measure, option, (SCORE, ACCURACY, DISTANCE))
    check_smallest(smallest)
    study = graded(study) if measure == ACCURACY else study
    study = study.on_scale() if option is None and measure != DISTANCE else study
    design = Comparisons.of(study, facet, against, by, subscale, fixed)
    points = _points(study, design.strata.cells, option, measure)
    if points is None:
        table = design.table(design.strata.distances(design.against), None)
    else:
        table = design.table(design.strata.shifts(points, design.against), points)
        if not any(options.ordered for options in study.option_sets):
            table = design.with_distances(table)
    name = DISTANCE if points is None else points.name
    if subscale is not None:
        name += f" on {subscale}"
    if points and points.name == SCORE and memberships(study)["centred"].any():
        name += ", not centred"
    default = SMALLEST * table["span"]
    if points is None:
        default[:] = SMALLEST**2
    elif points.continuous:
        default[np.isinf(default)] = SMALL_IN_SDS * _usual_sd(design.strata.cells, study)
    table = table.assign(measure=name, smallest=smallest or default)
    table = table.assign(verdict=verdicts(table), facet=facet, against=design.against or MEAN)
    return table.filter(["level", *design.by, RANGE, *LIMITS, *DISTANCES, *DETAILS])


def check_smallest(smallest: float | None) -> None:
    if smallest is not None and not 0 < smallest < math.inf:
        raise InputError(f"{setting('smallest', smallest)} is no size of effect. Give one above 0.")


def verdicts(table: pd.DataFrame) -> np.ndarray:
    """Where each interval lies, beside the effects that are too small to be of interest."""
    lower, upper, smallest = table["lower"], table["upper"], table["smallest"]
    cases = {
        "": lower.isna(),
        "higher": lower >= smallest,
        "lower": upper <= -smallest,
        "negligible": (lower > -smallest) & (upper < smallest),
        "nonzero": (lower > 0) | (upper < 0),
    }
    return np.select(list(cases.values()), list(cases), "inconclusive")


def limits_of(means: Means, span: np.ndarray | float, *, skewed: bool = False) -> pd.DataFrame:
    """The groups with their estimates and both kinds of limits, which stay within ±`span`."""
    plain = means.limits(skewed=skewed)
    limits = np.clip([means.estimate, *plain, *means.simultaneous_limits()], -span, span)
    note = np.where(np.isnan(plain[0]), _NO_INTERVAL, "")
    return means.groups.described().assign(**dict(zip(LIMITS, limits, strict=True)), note=note)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Which cells are set against which, and how their differences are grouped."""

    strata: Strata
    against: str | None
    by: list[str]
    fixed: list[str]
    subscale: str | None

    @classmethod
    def of(
        cls,
        study: Study,
        facet: str,
        against: object,
        by: str | Collection[str] | None,
        subscale: str | None,
        fixed: str | Collection[str],
    ) -> "Comparisons":
        if facet not in study.facets:
            raise InputError(f"{facet!r} is not a facet. Choose from {listing(study.facets)}.")
        reserved = ("level", "option", "share", "change", RANGE, *LIMITS, *DISTANCES, *DETAILS)
        names = [name for name in listed_groups(study, by, reserved) if name != facet]
        cells = CellTable.of(study, subscale)
        if cells.levels[facet].nunique() < 2:
            raise InputError(f"Only one level of {facet!r} has answers. Choose another facet.")
        # A mean over several questionnaires would be of nothing.
        several = "instrument" in study.facets and cells.levels["instrument"].nunique() > 1
        if several and "instrument" not in (facet, *names):
            names.append("instrument")
        held = [fixed] if isinstance(fixed, str) else list(fixed)
        strata = Strata.of(study, cells.grouped(study, names), facet, names, held)
        levels = study.answers[facet].cat.categories
        reference = None if against is None else level_named(against, levels)
        return cls(strata, reference, names, held, subscale)

    def groups(self, levels: pd.DataFrame, further: Collection[str] = ()) -> Groups:
        strata = self.strata
        apart = [strata.facet, *self.by, *strata.averaged]
        sampled = sampled_facets(levels, strata.study.roles, apart, self.fixed)
        return Groups(levels, [strata.facet, *self.by, *further], sampled)

    def table(self, found: Differences, points: Points | None) -> pd.DataFrame:
        """A row for each level and group, with or without a pair. No `points` mean distances."""
        strata, keys = self.strata, [self.strata.facet, *self.by]
        if not len(found.rows):
            raise InputError(self._why_no_pair(points))
        levels = strata.cells.levels.iloc[found.rows].reset_index(drop=True)
        ends = np.array([[0], [1]]) if found.ends is None else found.ends
        if mixed := (ends != ends[:, :1]).any():  # scores from 1 to 5 and to 7 have no common mean
            ranges, which = np.unique(ends.T, axis=0, return_inverse=True)
            texts = [f"{low:g} to {high:g}" for low, high in ranges]
            levels[RANGE] = pd.Categorical.from_codes(which, texts)
        groups = self.groups(levels, [RANGE] * int(mixed))
        runs, study = None, strata.study
        if points and RUN in study.answers and strata.facet != IDEA:
            by_run = CellTable.of(study, self.subscale, [RUN]).grouped(study, self.by)
            runs = run_variance(strata, by_run, points, groups, self.against)
        means = Means(groups, found.values, points.step if points else 1, found.noise, runs)
        span = groups.total(groups.weights * (ends[1] - ends[0])).round(9)
        table = limits_of(means, span, skewed=points is None or points.continuous).assign(span=span)
        if strata.options_change and self.against is not None and strata.facet != IDEA:
            own, partners = strata.paired_with(self.against)
            changed = own[strata.cells.option_set[own] != strata.cells.option_set[partners]]
            applies = groups.total(np.isin(found.rows, changed)) > 0
            table["note"] = (table["note"] + np.where(applies, f" {_SHARED}", "")).str.strip()
        every = combinations(strata.cells.levels, keys)[1].astype("str")
        table = every[every[strata.facet] != self.against].merge(table, "left", keys)
        why = f"{_NO_PAIR} {_NONE_SHARED}" if strata.options_change else _NO_PAIR
        table = table.fillna({"ideas": 0, "sampled": "", "note": why}).astype({"ideas": int})
        return table.rename(columns={strata.facet: "level"})

    def with_distances(self, table: pd.DataFrame) -> pd.DataFrame:
        """They are NaN without repeats."""
        comparable = not (self.strata.facet == IDEA and self.strata.options_change)
        if not comparable or not len((found := self.strata.distances(self.against)).rows):
            return table.assign(**dict.fromkeys(DISTANCES, np.nan))
        distances = self.table(found, None)
        return table.assign(
            **{ours: distances[own] for ours, own in zip(DISTANCES, LIMITS[:3], strict=True)}
        )

    def _why_no_pair(self, points: Points | None) -> str:
        if points is None and (self.strata.cells.sizes == 1).any():
            return (
                "Without repeats, a distance cannot be told from sampling noise. Ask for an "
                f"option's rate, with {setting('option')}."
            )
        text = f"No two cells with this measure differ in {self.strata.facet!r} alone."
        if self.strata.options_change:
            return f"{text} {_NONE_SHARED}"
        return f"{text} Leave out of {setting('facets')} any facet that changes along with it."


def _points(study: Study, cells: CellTable, option: object, measure: str | None) -> Points | None:
    """None stands for the distance, which is all that per-idea options have by default."""
    sets = [study.option_sets[n] for n in np.argsort(-np.bincount(cells.option_set), kind="stable")]
    sets = sets[: len(np.unique(cells.option_set))]
    if option is not None:
        points = Points.of_option(study, option)
    elif measure != DISTANCE and (measure or any(options.ordered for options in sets)):
        points = Points(measure or SCORE, study)
    elif measure != DISTANCE and sets[0].shared:
        points = Points.of_option(study, sets[0].high_end or sets[0].labels[0])
    elif any(options.continuous for options in sets):
        raise InputError(
            f"These answers are any numbers, which have no distance. Drop {setting('measure')} "
            "for the shift in their mean. Robustness shows any change in their distribution."
        )
    else:
        return None
    points.check(cells)
    return points


def _usual_sd(cells: CellTable, study: Study) -> float:
    """Of the continuous answers to one idea, over all its cells."""
    free = np.array([options.continuous for options in study.option_sets])[cells.option_set]
    if not free.any():
        return math.nan
    means = pd.Series(cells.means[free])
    between = means - means.groupby(codes_of(cells.levels[IDEA])[free]).transform("mean")
    return float(np.sqrt(np.mean(between**2 + cells.variances[free])))
