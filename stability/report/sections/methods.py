"""A methods paragraph for the scale that the report opens with."""

import re
from collections.abc import Iterator
from itertools import chain

from stability.report.cautions import off_scale_rate
from stability.report.elements import Element, Table, section
from stability.report.headline import Headline
from stability.report.sections import shares
from stability.report.tables import Estimates, is_whole
from stability.report.wording import (
    columns_of,
    counted,
    design_of,
    intervals,
    joined,
    percent,
    shortened,
)
from stability.spec.bind import left_out
from stability.study.study import Study

NAME, FIGURES = "methods", 1
_OUTCOMES = {
    "category": "the chosen option",
    "score": "the numerical score",
    "accuracy": "whether a reply was right",
}


@section("A methods paragraph")
def methods(estimates: Estimates) -> Iterator[Element]:
    yield paragraph(Headline(estimates))
    yield (
        f"Add how you collected the answers. {NAME}.md and {NAME}.tex hold this paragraph, with "
        "the table of shares and a figure of them."
    )


def for_a_paper(estimates: Estimates) -> Iterator[Element]:
    top = Headline(estimates)
    yield paragraph(top)
    if top.of_traits:
        table = estimates.score_decomposition.dropna(subset="mean")
        rows = columns_of(table, "instrument", "subscale", "term")
        rows["Share (95% interval)"] = intervals(table)
        yield Table("Shares of the variance of each subscale's score", rows)
    tables = shares.share_tables(top.rows_of(estimates.decomposition), "decomposition.csv")
    for label, shown in zip(top.labels, tables, strict=False):
        yield Table(f"Shares of the variance of single answers ({label})", shown.rows)
    if len(top.shares):
        yield top.figure


def paragraph(top: Headline[Estimates]) -> str:
    parts = (_data(top.results.fit.study), _model(top), _sampling(top), _criticism(top))
    return " ".join(sentence for part in parts for sentence in part)


def _data(study: Study) -> Iterator[str]:
    replies = int(study.replies.sum())
    yield f"We analysed {counted(replies, 'reply', 'replies')} from {design_of(study)}."
    if study.deterministic:
        yield "We took each prompt's answer to be deterministic."
    elif any(cells.exact.any() for cells in study.blocks):
        yield "Where a reply gave the options' probabilities, we took them as known."
    valid = study.replies[study.answers["status"] == "valid"].sum() / replies
    if not study.provenance.validity_known:
        yield "The source had dropped or retried invalid replies, so their rate is unknown."
    elif valid < 1:
        treated = "counted as wrong (failed calls aside)" if study.has_target else "were left out"
        yield f"Of the replies, {percent(valid)} held a valid answer; the rest {treated}."


def _model(top: Headline[Estimates]) -> Iterator[str]:
    from stability.spec.in_words import in_words  # `describe` does without the models' code.

    fit, models = top.results.fit, [top.results.model(label) for label in top.labels]
    yield (
        f"We used llm-stability {fit.versions['llm-stability']} (model specification "
        f"“{fit.spec.name}”, seed {fit.seed}), in which each factor that was varied is a facet, "
        "and each combination of their levels is a cell."
    )
    if is_whole(top.labels[0]):
        together = "with each question's scale put on 0 to 1"
        if models[0].key.scale != "score":
            together = "comparing options only within a question"
        yield (
            f"The questions differed in their options. We took {len(top.blocks)} blocks of them "
            f"({percent(top.coverage)} of the answered cells) together, {together}."
        )
    elif top.coverage < 1 or len(models) > 1:
        yield (
            "Blocks of answers with different options or designs were fitted apart; we report "
            f"{len(models)}, with {percent(top.coverage)} of the answered cells."
        )
    for side in left_out(fit.spec, fit.study):
        yield (
            f"We left {side.name} ({counted(side.replies, 'reply', 'replies')}) out of the "
            f"decomposition, since only some models ran it, in {percent(side.coverage)} of the "
            "combinations of the other facets."
        )
    if models[0].key.scale == "score" and (rate := off_scale_rate(fit.study)):
        yield f"Answers off the scale ({percent(rate)}) had no score."
    fitted = (own for label in top.labels for own in top.results.fitted_for(label))
    # Blocks share most of their description, and each sentence is said once.
    described = (re.split(r"(?<=\.) ", in_words(top.results.model(label))) for label in fitted)
    yield from dict.fromkeys(chain(*described))
    scope = "" if models[0].cells.options.shared else " within questions"
    yield (
        f"We split the variance of {_OUTCOMES[models[0].key.scale]}{scope} by a functional "
        "analysis of variance of each posterior draw, weighting all cells equally, and "
        "corrected the draws towards the method of moments as far as the two disagreed."
    )
    if top.of_traits:
        yield (
            "Subscale scores, with reverse-keyed items mirrored, were decomposed from the answers "
            "themselves, allowing for their measurement error."
        )
    if top.imputed:
        most = "up to " * (len(models) > 1)
        yield (
            f"Cells without a valid answer ({most}{percent(top.imputed)}) were imputed from "
            "the posterior, which assumes that they are missing at random."
        )
    yield "We report posterior means and 95% credible intervals, for the levels studied."


def _sampling(top: Headline[Estimates]) -> Iterator[str]:
    from stability.sampling.draws import MAX_RHAT, MAX_RHAT_OF_SHARES, TARGET_ESS

    results, fit = top.results, top.results.fit
    verdicts = [results.diagnostics[own] for n in top.labels for own in results.fitted_for(n)]
    least = "at least " * (len({own.draws for own in verdicts}) > 1)
    sampler = "Hamiltonian Monte Carlo (trajectories of random length, with a Metropolis test)"
    if "acceptance_rate" not in fit.posterior().idata["sample_stats"]:  # a fit of the first release
        sampler = f"the No-U-Turn sampler (nutpie {fit.versions['nutpie']})"
    yield (
        f"We ran {verdicts[0].chains} chains of {sampler}, with {least}"
        f"{min(own.draws for own in verdicts):,} draws each after warm-up and "
        f"{counted(sum(own.divergences for own in verdicts), 'divergence')} in all."
    )
    yield (
        f"The smallest effective sample size was {min(own.min_ess for own in verdicts):,.0f} and "
        f"the largest R-hat {max(own.max_rhat for own in verdicts):.3f}; we required at least "
        f"{TARGET_ESS}, and at most {MAX_RHAT_OF_SHARES} for shares and {MAX_RHAT} otherwise."
    )
    if not all(own.converged for own in verdicts):
        yield "The chains had NOT converged."


def _criticism(top: Headline[Estimates]) -> Iterator[str]:
    results = top.results
    checks, priors = (
        results.behind(t, top.labels) for t in (results.checks, results.prior_sensitivity)
    )
    failed = checks[~checks["passed"]]
    if failed.empty:
        yield f"All {len(checks):,} posterior predictive checks passed."
    else:
        worst = failed.loc[failed["points"].idxmax()]
        yield (
            f"Of {len(checks):,} posterior predictive checks, {len(failed):,} failed "
            f"({joined(map(shortened, failed['statistic'].unique()), 12)}): the statistic lay "
            "outside the central 95% of its replicates, and the uncorrected model would misstate "
            f"a share by a percentage point or more, at most by {worst['points']:.1f} "
            f"({worst['share']}, for {shortened(worst['group'])})."
        )
    if priors["sensitivity"].notna().any():
        terms = priors["term"][priors["sensitive"]].unique()
        found = f"the {'shares' if len(terms) > 1 else 'share'} of {joined(terms, 12)}"
        yield (
            f"Power scaling (Kallioinen et al., 2024) found {found if len(terms) else 'no share'} "
            "sensitive to the priors."
        )
