"""Which sections a report has, and in what order."""

from stability.report.elements import Alert, Section
from stability.report.output.html_page import Page
from stability.report.sections import (
    attributes,
    comparison,
    diagnostics,
    findings,
    games,
    methods,
    metrics,
    non_answers,
    people,
    plan,
    provenance,
    psychometrics,
    scores,
    share_views,
    shares,
)
from stability.report.tables import Description, Estimates
from stability.report.wording import counted, joined, shortened


def page(description: Description, estimates: Estimates | None) -> Page:
    study = description.study
    levels = ", ".join(f"{n} {len(study.answers[n].cat.categories):,}" for n in study.facets)
    return Page(
        f"Stability report: {shortened(study.provenance.name)}",
        f"{counted(int(study.replies.sum()), 'reply', 'replies')}. Levels: {levels}.",
        alerts(description, estimates),
        _sections(description, estimates),
    )


def alerts(description: Description, estimates: Estimates | None = None) -> list[Alert]:
    """What comes before everything else."""
    texts = []
    if estimates and estimates.unconverged:
        texts.append(
            f"This fit has not converged. Do not quote the shares, intervals or checks of "
            f"{joined(estimates.unconverged)}; fit again with a larger --budget. The metrics, "
            "scores and non-answer rates do not depend on the fit."
        )
    if description.study.provenance.simulated:
        texts.append("These answers are simulated. Nothing here describes a real LLM.")
    return [Alert(text) for text in texts]


def _sections(description: Description, estimates: Estimates | None) -> list[Section]:
    decomposed = estimates if estimates and len(estimates.decomposition) else None
    ordered = [
        findings.findings(description, estimates),
        decomposed and shares.decomposition(decomposed),
        metrics.per_model(description),
        metrics.least_stable_ideas(description, estimates),
        decomposed and share_views.triage(decomposed),
        decomposed and comparison.overview(decomposed.comparison),
        decomposed and plan.overview(decomposed.plan),
        decomposed and share_views.further_views(decomposed),
        decomposed and share_views.generalised(decomposed),
        scores.profiles(description),
        scores.scores(description),
        estimates and scores.score_shares(estimates, estimates.palette),
        psychometrics.reliability(description),
        psychometrics.structure(description),
        games.preferences(description, estimates),
        attributes.attributes(description),
        people.norms(description),
        psychometrics.correlations(description),
        non_answers.non_answers(description, estimates),
        scores.run_dependence(description),
        provenance.audit(estimates.audit if estimates else provenance.layout_of(description.study)),
        decomposed and diagnostics.predictive_checks(decomposed),
        decomposed and diagnostics.prior_sensitivity(decomposed),
        estimates and diagnostics.convergence(estimates),
        decomposed and methods.methods(description, decomposed),
        provenance.provenance(description.study, estimates),
    ]
    return [section for section in ordered if section and section.parts]
