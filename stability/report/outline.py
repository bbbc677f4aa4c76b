"""Which sections a report has, and under which of the reader's questions each is folded."""

from collections.abc import Mapping
from dataclasses import replace

from stability.report.cautions import alerts
from stability.report.elements import Bullets, Section
from stability.report.first_screen import first_screen
from stability.report.output.html_page import Page
from stability.report.sections import (
    accuracy,
    comparison,
    diagnostics,
    effects,
    methods,
    metrics,
    moment_shares,
    non_answers,
    provenance,
    share_views,
    shares,
)
from stability.report.sections.instruments import attributes, games, people, psychometrics, scores
from stability.report.tables import Description, Estimates
from stability.report.wording import counted, design_of, shortened


def page(description: Description, estimates: Estimates | None, files: Mapping[str, str]) -> Page:
    """`files` says what each file of the report holds."""
    study = description.study
    questions = {
        question: shown
        for question, sections in _questions(description, estimates, files).items()
        if (
            shown := [
                section for section in sections if isinstance(section, Section) and section.parts
            ]
        )
    }
    return Page(
        f"Stability report: {shortened(study.provenance.name)}",
        f"{counted(int(study.replies.sum()), 'reply', 'replies')}: {design_of(study)}",
        alerts(description, estimates),
        first_screen(description, estimates),
        questions,
    )


def _questions(
    description: Description, estimates: Estimates | None, files: Mapping[str, str]
) -> dict[str, list[object]]:
    """An entry that is no section, for want of a fit, is left out."""
    study = description.study
    decomposed = estimates if estimates and len(estimates.decomposition) else None
    stability = metrics.per_model(description)
    return {
        "What moves the answers?": [
            estimates and scores.score_shares(estimates, estimates.palette),
            decomposed and shares.decomposition(decomposed),
            not estimates and moment_shares.on_page(description),
            estimates
            and effects.overview(
                description.effects, description.option_shifts, description.position_bias
            ),
            decomposed and share_views.by_role(decomposed),
            decomposed and share_views.total_effects(decomposed),
            decomposed and share_views.per_level(decomposed),
            decomposed and share_views.generalised(decomposed),
            attributes.attributes(description),
        ],
        "How do the models differ?": [
            accuracy.accuracy(description.accuracy),
            *_comparisons(decomposed),
            scores.profiles(description),
            scores.scores(description),
            games.preferences(description, estimates),
            replace(stability, parts=[Bullets([*metrics.ranges(description)]), *stability.parts]),
            decomposed and share_views.per_model(decomposed),
        ],
        "Which questions are unstable?": [
            metrics.least_stable_ideas(description, estimates),
            decomposed and share_views.triage(decomposed),
        ],
        "Do the models answer as people do?": [
            people.alignment(description),
            psychometrics.reliability(description),
            psychometrics.structure(description),
            psychometrics.correlations(description),
            people.norms(description),
        ],
        "How far can I trust this?": [
            non_answers.non_answers(description, estimates),
            scores.run_dependence(description),
            decomposed and provenance.estimand(decomposed),
            provenance.mixed_scales(study),
            provenance.audit(estimates.audit if estimates else provenance.layout_of(study)),
            decomposed and diagnostics.predictive_checks(decomposed),
            decomposed and diagnostics.prior_sensitivity(decomposed),
            estimates and diagnostics.convergence(estimates),
        ],
        "What do I need for a paper?": [
            decomposed and methods.methods(decomposed),
            provenance.provenance(study, estimates),
            provenance.index(files, fitted=decomposed is not None),
        ],
    }


def _comparisons(estimates: Estimates | None) -> list[Section]:
    """One section, with a subsection for each trait if there are several."""
    compared = estimates.comparisons if estimates else {}
    sections = [replace(comparison.overview(own), title=trait) for trait, own in compared.items()]
    return [Section("Comparing models", sections[0].parts if len(sections) == 1 else sections)]
