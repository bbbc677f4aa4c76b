"""Where the answers came from, and what it takes to repeat the analysis.

A methods paragraph with the study's own numbers.

The design audit.
"""

from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice

import pandas as pd

from stability.errors import listing
from stability.report.elements import Bullets, Element, Section, Table, Verbatim, section
from stability.report.sections import comparison, plan, shares
from stability.report.tables import Description, Estimates
from stability.report.wording import counted, joined, percent, with_interval
from stability.study.design_audit import audit_design
from stability.study.options import Options
from stability.study.study import Study


def layout_of(study: Study) -> pd.DataFrame:
    """The part of the audit that needs no model, with the same columns."""
    rows = [
        (cells.name, finding.kind, ", ".join(finding.facets), finding.text)
        for cells in study.blocks
        for finding in audit_design(cells.levels, study.roles, shared=cells.options.shared).findings
    ]
    return pd.DataFrame(rows, columns=["block", "kind", "facets", "text"])


@section("Design audit")
def audit(table: pd.DataFrame) -> Iterator[Element]:
    for block, findings in table.groupby("block", sort=False):
        texts = Bullets(list(_condensed(findings)))
        yield Section(f"Block {block}", [texts]) if block else texts


def _condensed(findings: pd.DataFrame) -> Iterator[str]:
    """Ten facets have 45 pairs, so those with nothing amiss share a sentence."""
    crossed = findings["kind"] == "crossed"
    if crossed.sum() < 2:
        yield from findings["text"]
        return
    yield from findings["text"][~crossed]
    others = findings["kind"].isin(["joint", "nested", "sparse", "incomplete"]).any()
    yield f"All {crossed.sum()} {'other pairs' if others else 'pairs'} of facets are fully crossed."


NAME, FIGURES = "methods", 1


@section("Methods, for a paper")
def methods(description: Description, estimates: Estimates) -> Iterator[Element]:
    yield paragraph(description, estimates)
    yield f"{NAME}.md and {NAME}.tex hold this, with the table of shares and a figure."


def for_a_paper(description: Description, estimates: Estimates) -> Iterator[Element]:
    yield paragraph(description, estimates)
    yield from shares.share_tables(estimates.decomposition, "decomposition.csv", folded=False)
    yield from islice(shares.share_figures(estimates.decomposition, description.palette), FIGURES)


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
        f"We fitted a Bayesian hierarchical model (spec {estimates.spec.name}) with llm-stability "
        f"{estimates.versions['llm-stability']}, and split the variance of the answers by a "
        "functional analysis of variance of each posterior draw, with cells weighted equally.",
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


_MOST_OPTION_SETS = 4
_DESCRIBING = ("llm-stability", "numpy", "pandas", "scipy")


@section("Input")
def what_was_read(study: Study) -> Iterator[Element]:
    origin = study.provenance
    source = f" ({origin.source.rstrip('.')})" if origin.source else ""
    yield f"{origin.name}{source}: {counted(len(study.answers), 'row')}."
    facets = [
        f"{name} ({'' if role == name else f'role {role}, '}"
        f"{counted(len(study.answers[name].cat.categories), 'level')})"
        for name, role in study.roles.items()
    ]
    options = [_on_options(options) for options in study.option_sets[:_MOST_OPTION_SETS]]
    if more := len(study.option_sets) - len(options):
        options.append(f"There are {counted(more, 'more set')} of options.")
    declared = ["The answers are declared deterministic."] * study.deterministic
    yield Bullets([*origin.notes, f"Facets: {', '.join(facets)}.", *options, *declared])


@section("Provenance")
def provenance(study: Study, estimates: Estimates | None) -> Iterator[Element]:
    yield from what_was_read(study).parts
    facts = {"Input SHA-256": study.sha256}
    if estimates:
        facts |= {"Seed": str(estimates.seed), **estimates.versions}
    else:
        facts |= {name: version(name) for name in _DESCRIBING}
    yield Table("To repeat this analysis", pd.DataFrame(facts.items(), columns=["Item", "Value"]))
    if estimates:
        yield Verbatim(str(estimates.spec))


def _on_options(options: Options) -> str:
    traits = (
        "ordered" if options.ordered else "nominal",
        "shared" if options.shared else "per idea",
        "declared" if options.declared else "taken from the data",
    )
    return f"Options: {listing(options.labels, 12)} ({', '.join(traits)})."
