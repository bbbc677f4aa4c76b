"""Comparisons and plans, as files."""

import math
from dataclasses import replace
from pathlib import Path

from stability.decisions.compare import Comparison
from stability.decisions.plan import REPEATS, StudyPlan
from stability.errors import InputError, listing, setting
from stability.report.elements import Alert
from stability.report.output.folder import COMPARISON, PLAN, write_companion
from stability.report.sections import comparison, plan
from stability.results.fit import Fit
from stability.study.names import IDEA


def write_decision(decision: Comparison | StudyPlan, fit: Fit, out: str | Path) -> Path:
    """Write what `stability compare` or `stability plan` writes.

    Parameters
    ----------
    decision, fit
        The result of `fit.compare` or `fit.plan`, and that fit.
    out
        The folder. Only the files of an earlier page of the same kind are replaced.

    Returns
    -------
    The path of the page.
    """
    page, kind = (COMPARISON, comparison) if isinstance(decision, Comparison) else (PLAN, plan)
    section, tables = kind.in_full(decision), kind.tables(decision)
    return write_companion(Path(out).expanduser(), page, alerts_of(fit), section, tables)


def alerts_of(fit: Fit) -> list[Alert]:
    texts = {
        "The fit has not converged. Imputed cells, and the noise of cells with one answer, rest "
        "on it.": not fit.converged,
        "These answers are simulated.": fit.study.provenance.simulated,
    }
    return [Alert(text) for text, applies in texts.items() if applies]


def plan_for_study_file(plan: StudyPlan, file: str | Path) -> StudyPlan:
    """The same plan for a study file's models and items, within the levels that it has.

    Parameters
    ----------
    plan
        What `Fit.plan` returned.
    file
        The study file, as for `run`.
    """
    from stability.collect.study_file.read import read_study_file
    from stability.collect.study_file.resize import calls_per_condition, level_counts

    study = read_study_file(file)
    available = level_counts(study)
    if unknown := set(plan.pilot) - {IDEA, REPEATS, *available}:
        raise InputError(
            f"A study file has no {listing(sorted(unknown))}. Name that in {setting('fixed')}."
        )
    if short := [name for name, n in plan.levels.items() if n > available.get(name, n)]:
        raise InputError(f"The study file has too few levels of {listing(short)}. Add some to it.")
    ideas = {IDEA: plan.pilot[IDEA]} if IDEA in plan.pilot else {}
    if plan.levels.get(IDEA, ideas.get(IDEA)) != ideas.get(IDEA):
        raise InputError("A study file's instruments are asked whole. Settle no number of ideas.")
    planned = {name: n for name, n in available.items() if name in plan.pilot}
    unplanned = math.prod(n for name, n in available.items() if name not in planned)
    return replace(
        plan,
        levels={**plan.levels, **ideas},
        most={**plan.most, **{name: min(n, plan.most.get(name, n)) for name, n in planned.items()}},
        calls_per_entry=calls_per_condition(study) * unplanned / ideas.get(IDEA, 1),
    )


def write_planned_study(plan: StudyPlan, file: str | Path) -> Path:
    """Write NAME-planned.toml beside the study file NAME.toml, cut down to the plan's design.

    Parameters
    ----------
    plan
        What `Fit.plan` returned.
    file
        The study file, as for `run`.
    """
    from stability.collect.study_file.read import read_study_file
    from stability.collect.study_file.resize import write_resized

    design = plan_for_study_file(plan, file).design
    return write_resized(read_study_file(file), design, design[REPEATS])
