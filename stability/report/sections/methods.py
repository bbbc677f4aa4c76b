"""A methods paragraph with the study's own numbers."""

from collections.abc import Iterator

from stability.report.elements import Element, section
from stability.report.sections import comparison, plan, shares
from stability.report.tables import Description, Estimates
from stability.report.wording import counted, joined, percent, with_interval

NAME, FIGURES = "methods", 1


@section("Methods, for a paper")
def methods(description: Description, estimates: Estimates) -> Iterator[Element]:
    yield paragraph(description, estimates)
    yield f"{NAME}.md and {NAME}.tex hold this, with the table of shares and a figure."


def for_a_paper(description: Description, estimates: Estimates) -> Iterator[Element]:
    yield paragraph(description, estimates)
    yield from shares.share_tables(estimates.decomposition, "decomposition.csv", folded=False)
    yield from shares.term_figures(estimates, estimates.decomposition)[:FIGURES]


def paragraph(description: Description, estimates: Estimates) -> str:
    study, table = description.study, estimates.decomposition
    facets = (
        f"{name} ({counted(study.answers[name].nunique(), 'level')})" for name in study.facets
    )
    replies = int(study.replies.sum())
    valid = study.replies[study.answers["status"] == "valid"].sum() / replies
    known = study.provenance.validity_known
    scale = table["scale"].iloc[0]
    largest = table[table["scale"] == scale].nlargest(3, "mean")
    verdict = estimates.diagnostics[scale]
    sentences = [
        f"We analysed {counted(replies, 'reply', 'replies')} by {joined(facets, most=10)}.",
        f"Of these, {percent(valid)} held a valid answer; the rest were left out."
        if known and valid < 1
        else "",
        f"We fitted a Bayesian hierarchical model (spec {estimates.fit.spec.name}) with "
        f"llm-stability {estimates.fit.versions['llm-stability']}, and split the variance of the "
        "answers by a functional analysis of variance of each posterior draw, with cells weighted "
        "equally.",
        f"On the {scale} scale, {verdict.chains} chains of {verdict.draws:,} draws gave a "
        f"smallest effective sample size of {verdict.min_ess:,.0f} and a largest R-hat of "
        f"{verdict.max_rhat:.3f}" + ("." if verdict.converged else ", and had NOT converged."),
        "Its largest shares, with 95% credible intervals for the levels studied, were "
        + joined(f"{row.term} at {with_interval(row)}" for row in largest.itertuples())
        + ".",
        "" if isinstance(estimates.comparison, str) else comparison.method(estimates.comparison),
        "" if isinstance(estimates.plan, str) else plan.method(estimates.plan),
    ]
    return " ".join(filter(None, sentences))
