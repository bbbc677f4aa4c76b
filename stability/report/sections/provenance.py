"""What was read, what was estimated from it, and what was written."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import compress

import pandas as pd

from stability.errors import listing
from stability.report.elements import Bullets, Element, Section, Table, Verbatim, section
from stability.report.tables import Estimates, by_scale
from stability.report.wording import counted, joined
from stability.study.design.audit import audit_design
from stability.study.design.side_experiments import without
from stability.study.options import Options
from stability.study.study import Study

_MOST_OPTION_SETS = 4
_DESCRIBING = ("llm-stability", "numpy", "pandas", "scipy")
_CASES = ("few repeats", "per-idea options", "facets that were not crossed")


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


@section("The input, and how to repeat the analysis")
def provenance(study: Study, estimates: Estimates | None) -> Iterator[Element]:
    yield from what_was_read(study).parts
    facts = {"Input SHA-256": study.sha256}
    if estimates:
        facts |= {"Seed": str(estimates.fit.seed), **estimates.fit.versions}
        if estimates.choice_fit:
            facts["nutpie, for the games' choice model"] = version("nutpie")
    else:
        facts |= {name: version(name) for name in _DESCRIBING}
    yield Table("To repeat this analysis", pd.DataFrame(facts.items(), columns=["Item", "Value"]))
    if estimates:
        yield Verbatim(str(estimates.fit.spec))


def _on_options(options: Options) -> str:
    if options.continuous:
        return f"Answers: {options.in_words}."
    traits = [
        "treated as numbers" if options.as_numbers else "ordered" if options.ordered else "nominal",
        "shared" if options.shared else "per idea",
        "declared" if options.declared else "taken from the data",
    ]
    if options.off_scale:
        traits.append(f"{listing(options.off_scale)} off the scale")
    return f"Options: {options.in_words} ({', '.join(traits)})."


def layout_of(study: Study) -> pd.DataFrame:
    """The part of the audit that needs no model, with the same columns."""
    findings = [("", side.finding) for side in study.side_experiments]
    for cells in (without(study.side_experiments, block) for block in study.blocks):
        design = audit_design(cells.levels, study.roles, shared=cells.options.shared)
        findings += [(cells.name, finding) for finding in design.findings]
    rows = [(block, f.kind, ", ".join(f.facets), f.text) for block, f in findings]
    return pd.DataFrame(rows, columns=["block", "kind", "facets", "text"])


@section("What the design can tell apart")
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


@section("What was estimated")
def estimand(estimates: Estimates) -> Iterator[Element]:
    yield (
        "Shares describe the models, questions and conditions in this study, not others like them. "
        "A share is never negative, so an interval that excludes zero is no finding."
    )
    table, spec = estimates.decomposition, estimates.fit.spec
    yield f"The spec is {spec.name}" + (f": {spec.description}." if spec.description else ".")
    if (table["upper"] - table["lower"] < 1e-9).all():
        yield "The intervals have no width, since every cell's answers are taken as known."
    labels, count = [label for label, _ in by_scale(table)], table["scale"].nunique()
    if count > len(labels):
        yield f"At most {len(labels)} of the {count} scales are shown. The files hold them all."
    yield (
        "Compare shares between studies only if they are alike in three special cases: "
        f"{joined(_CASES)}. Here these apply:"
    )
    yield Bullets([f"{label}: {_cases(estimates, label)}." for label in labels])


def _cases(estimates: Estimates, label: str) -> str:
    model = estimates.model(label)
    applies = (
        estimates.fit.spec.cell_effect and not model.separates_noise,
        not model.cells.options.shared,
        any(len(factor.facets) > 1 for factor in model.design.factors),
    )
    return joined(compress(_CASES, applies)) or "none"


@section("How the scales were put together")
def mixed_scales(study: Study) -> Iterator[Element]:
    if not study.pooled:
        return
    yield (
        "The questions differ in their options, so they fall into blocks. The shares for all "
        "questions take the blocks together. For the score, each question's scale is put on 0 to "
        "1. For the category, options are compared only within a question."
    )
    tables = {
        scale.capitalize(): pooled.table.set_index(["block", "title", "ideas"])["treatment"]
        for scale, pooled in study.pooled.items()
    }
    rows = pd.concat(tables, axis=1).fillna("").reset_index()
    names = {"block": "Block", "title": "Options", "ideas": "Questions"}
    yield Table("The blocks", rows.rename(columns=names))


@section("The files in this folder")
def index(files: Mapping[str, str], *, fitted: bool) -> Iterator[Element]:
    yield Bullets([f"{name}: {holds}." for name, holds in files.items()])
    yield "In the tables, lower and upper are the limits of a 95% interval."
    if fitted:
        yield (
            "From this folder, stability compare DIR compares the models in other ways, and "
            "stability plan DIR designs a next study."
        )
