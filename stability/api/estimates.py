"""Every table of a fit that its report shows."""

import warnings

import pandas as pd

from stability.decisions.compare import Comparison
from stability.decisions.plan import StudyPlan
from stability.errors import ConvergenceWarning, InputError
from stability.games.choice_fit import fit_choices
from stability.games.design import designs_of
from stability.report.output.folder import FIT_TABLES
from stability.report.tables import Estimates, choice_label
from stability.results.fit import Fit
from stability.results.score_decomposition import score_decomposition
from stability.sampling.sample import BUDGET


def estimates_of(fit: Fit, budget: int = BUDGET) -> Estimates:
    """The choice model of any games is sampled here, within `budget`."""
    choices = (
        fit_choices(fit.study, seed=fit.seed, budget=budget) if designs_of(fit.study) else None
    )
    games = choices.diagnostics if choices else {}
    fit.precompute()
    # The report itself opens by saying so if the fit has not converged.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tables = {name: getattr(fit, name)() for name in FIT_TABLES}
        asking = fit.way_of_asking()
        comparison, plan = _decisions(fit)
        tables["score_decomposition"] = score_decomposition(fit)
        tables["choices"] = choices.preferences() if choices else pd.DataFrame()
        tables["across_games"] = choices.across_games() if choices else pd.DataFrame()
    return Estimates(
        **tables,
        asking=asking,
        comparison=comparison,
        plan=plan,
        block_of={label: posterior.model.cells.name for label, posterior in fit.posteriors.items()},
        keys={label: posterior.model.key for label, posterior in fit.posteriors.items()},
        imputed={label: p.model.design.imputed for label, p in fit.posteriors.items()},
        diagnostics=fit.diagnostics | {choice_label(name): own for name, own in games.items()},
        spec=fit.spec,
        seed=fit.seed,
        versions=fit.versions,
    )


def _decisions(fit: Fit) -> tuple[Comparison | str, StudyPlan | str]:
    """The default comparison and plan, or else why the report has none."""
    comparison: Comparison | None = None
    try:
        comparison = fit.compare()
        return comparison, StudyPlan(comparison.outcome, seed=fit.seed)
    except InputError as error:
        return comparison or str(error), str(error)
