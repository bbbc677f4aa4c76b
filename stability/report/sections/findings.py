"""The findings in plain sentences, no stronger than the intervals allow."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from stability.report.elements import Alert, Bullets, Element, Figure, Lead, Section, section
from stability.report.figures import from_tables
from stability.report.sections import diagnostics, metrics, non_answers, scores
from stability.report.sections.shares import largest, rivals_for_largest
from stability.report.tables import MOST_SCALES, Description, Estimates, by_scale
from stability.report.wording import counted, joined, percent, with_interval
from stability.study.names import IDEA, MODEL

_ON_QUESTIONS = "models differing on particular questions"
_ALONE = {
    MODEL: "the model alone",
    IDEA: "the question alone",
    f"{MODEL}:{IDEA}": _ON_QUESTIONS,
    f"{IDEA}:{MODEL}": _ON_QUESTIONS,
}
_WITHIN_IDEAS = {MODEL: "models differing on the same question"}
_LEFT_OVER = {
    "noise": "noise between repeats of the same prompt",
    "residual": "noise and the interactions that cannot be told from it",
}
_ASKING = "the way of asking"


def sources_of(estimates: Estimates, label: str) -> pd.DataFrame:
    """Shares that do not overlap. Each has a `name`, and a `detail` that completes it."""
    kinds = estimates.kinds_of(label)
    roles, asking = (t[t["scale"] == label] for t in (estimates.by_role, estimates.asking))
    alone = _WITHIN_IDEAS if "per idea" in kinds else _ALONE
    joint = {
        factor.role: f"the {joined(factor.roles)}"
        for factor in estimates.model(label).design.factors
        if len(factor.roles) > 1 and {MODEL, IDEA} & set(factor.roles)
    }

    def named(names: dict[str, str], detail: str = "") -> pd.DataFrame:
        rows = roles[roles["term"].isin(names)]
        return rows.assign(name=rows["term"].map(names), detail=detail, floor=False)

    asking = asking.assign(
        name=_ASKING,
        detail=[f" ({facets}), with all its interactions" for facets in asking["term"]],
        floor=bool(joint) or "not estimable" in kinds or "residual" in set(roles["term"]),
    )
    confounded = named(joint, ", which this design cannot tell apart")
    return pd.concat([named(alone), confounded, asking, named(_LEFT_OVER)], ignore_index=True)


def lead(sources: pd.DataFrame) -> str:
    """What a floor hides could belong to the way of asking, so then no other source is sure."""
    rivals = rivals_for_largest(sources)
    if rivals.empty:
        return ""
    if len(rivals) > 1:
        return "No source of variance is clearly the largest."
    if (name := rivals["name"].iloc[0]) == _LEFT_OVER["residual"]:
        return f"The largest share is left unexplained: {name}."
    unsure = sources["floor"].any() and not rivals["floor"].any()
    verb = "that this design can measure is" if unsure else "is"
    return f"The largest source of variance {verb} {name}."


def sentences(sources: pd.DataFrame) -> Iterator[str]:
    for row in sources.itertuples():
        floor = " That is a floor: the design hides some of its effects." if row.floor else ""
        yield f"{row.name[0].upper()}{row.name[1:]}{row.detail}: {with_interval(row)}.{floor}"


def overview(estimates: Estimates) -> Figure:
    """One bar for each scale."""
    labels = [label for label, _ in by_scale(estimates.decomposition)]
    table = pd.concat([sources_of(estimates, label) for label in labels])
    shares = table.pivot(index="scale", columns="name", values="mean")
    shares = shares.reindex(labels, columns=table["name"].unique())
    roles, palette = estimates.fit.study.roles, estimates.palette
    stripes = {row.name: palette.stripes(row.term) for row in table.itertuples()}
    stripes[_ASKING] = [palette.colour(f) for f, role in roles.items() if role not in (MODEL, IDEA)]
    if (rest := 1 - shares.sum(axis=1, min_count=1)).max() > 1e-6:
        shares[from_tables.OTHER_TERMS] = rest
    chart = from_tables.stacked_bars(shares, stripes, "Share of the variance of the answers")
    state = " (not converged)" if set(labels) & set(estimates.unconverged) else ""
    return Figure(f"Where the variance comes from{state}", chart)


_CASES = {"per idea": "per-idea options", "joint": "facets that were not crossed"}
_MANY_IMPUTED = 0.01  # fewer are named only under What was estimated
_LIMITS = (
    *("apart", "left out", "estimand", "imputed", "partial grid", "probabilities"),
    *("not estimable", "skipped"),
)


@section("Findings")
def findings(description: Description, estimates: Estimates | None) -> Iterator[Element]:
    if estimates and estimates.decomposition.empty:
        yield (
            "There is nothing to decompose; the design audit says why. The choice model was "
            "fitted, and its results are under Preferences in games."
        )
    elif estimates:
        yield overview(estimates)
        for label, terms in by_scale(estimates.decomposition):
            on_scale = section(estimates.title(label))(_on_scale)
            yield replace(on_scale(estimates, label, terms), narrow=True)
    else:
        yield "These are descriptive metrics. No variance was decomposed; analyze does that."
    yield _on_models(description)
    if estimates:
        yield Section("How far to trust it", [Bullets(list(diagnostics.verdicts(estimates)))])
    yield _on_estimand(description, estimates)


def _on_scale(estimates: Estimates, label: str, terms: pd.DataFrame) -> Iterator[Element]:
    if label in estimates.unconverged:
        yield Alert("Not converged: these figures are provisional.")
    sources = sources_of(estimates, label)
    yield Lead(lead(sources))
    yield "Of the variance of the answers, with 95% intervals:"
    yield Bullets(list(sentences(sources)))
    if "per idea" in estimates.kinds_of(label):
        yield "The question has no share here: only variance within questions is split."
    yield largest(terms)
    if (terms["upper"] - terms["lower"] < 1e-9).all():
        yield "The intervals have no width, since every cell's answers are taken as known."
    if (imputed := estimates.model(label).design.imputed) >= _MANY_IMPUTED:
        yield (
            f"{percent(imputed)} of the cells behind these shares have no valid answer, and count "
            "with what the statistical model predicts for them."
        )


@section("Stability of the models")
def _on_models(description: Description) -> Iterator[Element]:
    texts = list(metrics.ranges(description))
    if description.caveats:
        caveats = counted(len(description.caveats), "caveat").removeprefix("1 ")
        texts.append(f"Before quoting a metric, read the {caveats} under Metrics per model.")
    texts += [non_answers.overall(description), scores.on_dependence(description)]
    yield Bullets([text for text in texts if text])


@section("What was estimated")
def _on_estimand(description: Description, estimates: Estimates | None) -> Iterator[Element]:
    if all(options.declared for options in description.study.option_sets):
        yield "The options were declared, not taken from the data."
    else:
        yield (
            "The options were taken from the data, so one that nobody chose may be missing. "
            "Declare them with --options or --items."
        )
    if not estimates or estimates.decomposition.empty:
        return
    yield (
        "Shares describe the models, questions and conditions in this study, not others like them. "
        "A share is never negative, so an interval that excludes zero is no finding."
    )
    spec = estimates.fit.spec
    yield f"The spec is {spec.name}" + (f": {spec.description}." if spec.description else ".")
    labels = list(estimates.decomposition["scale"].unique())
    if len(labels) > MOST_SCALES:
        yield f"The first {MOST_SCALES} of {len(labels)} scales are shown. The files hold them all."
    audit = estimates.audit[estimates.audit["kind"].isin([*_CASES, *_LIMITS])]
    for block, found in audit.groupby("block", sort=False):
        if own := [label for label in labels if estimates.model(label).cells.name == block]:
            if own[0] not in labels[:MOST_SCALES]:
                continue
            yield _on_cases(estimates, block, own, set(found["kind"]))
        elif block:
            yield f"Block {block} was not fitted."
        yield Bullets(list(found["text"]))


def _on_cases(estimates: Estimates, block: str, labels: list[str], kinds: set[str]) -> str:
    terms = estimates.decomposition["term"][estimates.decomposition["scale"].isin(labels)]
    cases = [name for kind, name in _CASES.items() if kind in kinds]
    if (terms == "residual").any() and estimates.fit.spec.cell_effect:
        cases.insert(0, "few repeats")
    where = f" in block {block} ({joined(labels)})" if block else ""
    if not cases:
        return f"None of the special cases (few repeats, {joined(_CASES.values())}) applies{where}."
    return f"Special cases that apply{where}: {joined(cases)}."
