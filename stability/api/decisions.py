"""Comparisons and plans, as files."""

import math
from dataclasses import replace
from pathlib import Path

from stability.decisions.compare import Comparison
from stability.decisions.plan import REPEATS, StudyPlan
from stability.errors import InputError, listing
from stability.report.elements import Alert
from stability.report.output.folder import COMPARISON, PLAN, write_companion
from stability.report.sections import comparison
from stability.report.sections import plan as planning
from stability.results.fit import Fit
from stability.study.names import IDEA


def write_decision(decision: Comparison | StudyPlan, fit: Fit, out: str | Path) -> Path:
    """Write what `stability compare` or `stability plan` writes. Returns the path of its page."""
    folder = Path(out).expanduser()
    if isinstance(decision, Comparison):
        page, section, tables = (
            COMPARISON,
            comparison.in_full(decision),
            comparison.tables(decision),
        )
    else:
        page, section, tables = PLAN, planning.in_full(decision), planning.tables(decision)
    return write_companion(folder, page, alerts_of(fit), section, tables)


def alerts_of(fit: Fit) -> list[Alert]:
    texts = {
        "The fit has not converged. Imputed cells, and the noise of cells with one answer, rest "
        "on it.": not fit.converged,
        "These answers are simulated.": fit.study.provenance.simulated,
    }
    return [Alert(text) for text, applies in texts.items() if applies]


def plan_for_study_file(plan: StudyPlan, file: str | Path) -> StudyPlan:
    """The same plan for a study file's models and items, within the levels that it offers."""
    from stability.collect.study_file.read import read_plan
    from stability.collect.study_file.resize import calls_per_condition, levels_on_offer

    study = read_plan(file)
    offered = levels_on_offer(study)
    if unknown := set(plan.pilot) - {IDEA, REPEATS, *offered}:
        raise InputError(f"A study file has no {listing(sorted(unknown))}. Name that in --fixed.")
    if short := [name for name, n in plan.levels.items() if n > offered.get(name, n)]:
        raise InputError(f"The study file has too few levels of {listing(short)}. Add some to it.")
    ideas = {IDEA: plan.pilot[IDEA]} if IDEA in plan.pilot else {}
    if plan.levels.get(IDEA, ideas.get(IDEA)) != ideas.get(IDEA):
        raise InputError("A study file's instruments are asked whole. Drop idea from --levels.")
    planned = {name: n for name, n in offered.items() if name in plan.pilot}
    unplanned = math.prod(n for name, n in offered.items() if name not in planned)
    return replace(
        plan,
        levels={**plan.levels, **ideas},
        most={**plan.most, **{name: min(n, plan.most.get(name, n)) for name, n in planned.items()}},
        calls_per_entry=calls_per_condition(study) * unplanned / ideas.get(IDEA, 1),
    )


def write_planned_study(plan: StudyPlan, file: str | Path) -> Path:
    """Write NAME-planned.toml beside the study file NAME.toml, cut down to the plan's design."""
    from stability.collect.study_file.read import read_plan
    from stability.collect.study_file.resize import write_resized

    design = plan_for_study_file(plan, file).design
    return write_resized(read_plan(file), design, design[REPEATS])
