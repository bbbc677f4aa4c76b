"""The parts that several pages share. Each adds its findings and its section."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

import stability as st
from analyses.page import Page
from analyses.wording import NOUNS, estimate, excludes, extent, leaders, listed, share, span, term

# The scales that a page shows, the main one first, with what varies on each.
SCALES = {"accuracy": "Right or wrong", "score": "How high", "category": "Which option"}
_WHAT = {
    "accuracy": "whether an answer is right",
    "score": "how high an answer is",
    "category": "which option is chosen",
}
_UNEXPLAINED = ("noise", "residual")
_CORE_ROLES = ("model", "idea", "profile")


def shown_scales(fit: st.Fit) -> list[str]:
    return [scale for scale in SCALES if scale in fit.diagnostics]


def main_scale(fit: st.Fit) -> str:
    return shown_scales(fit)[0]


def on_main_scale(fit: st.Fit, table: pd.DataFrame) -> pd.DataFrame:
    return table[table["scale"] == main_scale(fit)]


def shares(page: Page, fit: st.Fit) -> None:
    scale, table = main_scale(fit), fit.decomposition()
    if not fit.converged:
        page.unconverged.append(fit.study.provenance.name)
    for text in _share_findings(fit):
        page.finding(text)
    introduce_shares(page, fit.study)
    page.figure("shares", st.plot_decomposition(fit, scale), "Each term's share of the variance")
    page.table(_by_scale(fit, table))
    page.text(
        "The 95% intervals are in parentheses. They are for the very questions and prompts of this "
        "study. The last column is for new questions and prompts like these."
    )
    if set(_varied(fit.study)) - {"model", "idea"}:
        page.text("The next figure splits each model's own answers in the same way.")
        page.figure("models", st.plot_per_model(fit, scale), "Shares of each model's own variance")


def introduce_shares(page: Page, study: st.Study) -> None:
    page.heading("What moves a single answer")
    key = [f"`{facet}` is the {term(facet)}" for facet in _varied(study) if facet in NOUNS]
    page.text(
        "The variance of the answers is split into shares that add up to 100%. A term with two "
        "parts is an interaction: model × question is how far the models differ question by "
        f"question, beyond their overall difference. In the figures, {listed(key)}."
    )


def _share_findings(fit: st.Fit) -> Iterator[str]:
    """The sources do not overlap, so the shares in these sentences add up."""
    sources = on_main_scale(fit, fit.by_source()).set_index("term", drop=False)
    terms = on_main_scale(fit, fit.decomposition()).set_index("term")
    varied = sources.drop(index=list(_UNEXPLAINED), errors="ignore")
    varied, names = varied.sort_values("mean", ascending=False), _source_names(fit, terms.index)
    said = {source: f"{names[source]} explains {share(row)}" for source, row in varied.iterrows()}
    first, what = leaders(varied), f"the variance in {_WHAT[main_scale(fit)]}"
    if len(first) > 1:
        yield f"No one source clearly matters most. Of {what}, {listed(map(said.get, first))}."
    else:
        largest = share(varied.loc[first[0]])
        yield f"In single answers, {names[first[0]]} matters most, with {largest} of {what}."
    if others := [text for source, text in said.items() if source not in first]:
        yield f"{listed(others).capitalize()}."
    if {"model", "model:idea"} <= set(terms.index):
        yield (
            f"Of the model's {sources['mean']['model']:.1%}, an overall difference between models "
            f"makes up {100 * terms['mean']['model']:.1f} points. The rest is their differences on "
            "particular questions."
        )
    if "residual" in sources.index:
        prompts_vary = set(said) - {"model", "idea"}
        hidden, unit = ("prompt", "one wording of ") if prompts_vary else ("model", "")
        yield (
            f"The remaining {share(sources.loc['residual'])} is chance, or is particular to one "
            f"model on {unit}one question. Too few prompts were repeated to tell which, "
            f"so the {hidden} may explain more than is shown."
        )
    else:
        yield f"Chance variation between repeats of one prompt is {share(sources.loc['noise'])}."


def _source_names(fit: st.Fit, terms: pd.Index) -> dict[str, str]:
    roles = fit.study.roles
    asking = [term(facet) for facet in _varied(fit.study) if roles[facet] not in _CORE_ROLES]
    joint = [term(name) for name in terms if "+" in name and ":" not in name]
    return {
        "idea": "the question",
        "model": "the model",
        "profile": "the persona with its interactions",
        "asking": f"the way of asking ({', '.join(asking)}) with its interactions",
        "confounded": f"the combination of {', '.join(joint)} with its interactions",
    }


def _varied(study: st.Study) -> list[str]:
    return [facet for facet in study.facets if study.answers[facet].nunique() > 1]


def _by_scale(fit: st.Fit, table: pd.DataFrame) -> pd.DataFrame:
    views = {SCALES[scale]: table[table["scale"] == scale] for scale in shown_scales(fit)}
    views[f"{SCALES[main_scale(fit)]}, generalised"] = on_main_scale(fit, fit.generalised())
    columns = {name: view.set_index("term").apply(share, axis=1) for name, view in views.items()}
    return pd.concat(columns, axis=1).rename(index=term).rename_axis("Term").reset_index()


def metric(
    page: Page,
    study: st.Study,
    name: Literal["consistency", "robustness", "agreement"],
    facet: str | None = None,
) -> None:
    noun = term(facet or "")
    title, subject, meaning = {
        "consistency": (
            "Consistency between repeats",
            "On a scale where 1 means that a prompt always gets the same answer, consistency",
            "Consistency is 1 if a prompt always gets the same answer, and 0 if all answers are "
            "equally likely.",
        ),
        "robustness": (
            f"Robustness to the {noun}",
            f"On a scale where 1 means that the {noun} changes nothing, robustness",
            f"Robustness is 1 if the {noun} leaves the chance of each answer unchanged, and 0 if "
            "it moves them as far as is possible.",
        ),
        "agreement": (
            f"Agreement when the {noun} changes",
            f"When only the {noun} changes, the chance of the same answer",
            "Agreement is the chance of the same answer. Chance variation between repeats lowers "
            "it too.",
        ),
    }[name]
    table = getattr(st, name)(study, *filter(None, [facet]))
    page.finding(f"{subject} runs {span(table[table['model'] != 'all'])}.")
    page.heading(title)
    page.text(f"{meaning} The 95% intervals are for other questions like these.")
    page.figure(f"{name}-{facet or 'repeats'}", st.plot_metrics(study, name, facet), title)


def differences(page: Page, fit: st.Fit, subscale: str | None = None, **options: object) -> None:
    """`options` are those of `Fit.compare`."""
    comparison = fit.compare(subscale, **options)
    pairs = comparison.differences.query("kind == 'raw'")
    naive, fixed, new = (int(excludes(pairs, 0, kind).sum()) for kind in ("naive_", "fixed_", ""))
    what = f"the {subscale} score" if subscale else "the mean rating"
    others = listed(f"{term(facet)}s" for facet in comparison.sampled if facet != "idea")
    page.finding(
        f"Of {len(pairs)} pairs of models, {naive} seem to differ in {what} if every answer counts "
        f"as independent. Allowing for other {others} leaves {fixed}, and allowing for other "
        f"questions too leaves {new}."
    )
    page.heading("Do differences between models hold?")
    page.text(
        "A pair differs if the 95% interval of its difference excludes zero. Nothing is adjusted "
        "for the number of pairs."
    )
    page.figure("comparison", st.plot_comparison(comparison), f"Each model's estimate of {what}")


def subscale_shares(page: Page, fit: st.Fit) -> None:
    table = on_main_scale(fit, st.score_decomposition(fit)).dropna(subset="mean")
    traits = table.groupby(["instrument", "subscale"]).ngroups
    main = table[~table["term"].str.contains(":") & ~table["term"].isin(_UNEXPLAINED)]
    by_term = main.groupby("term")["mean"]
    first, *others = by_term.mean().sort_values(ascending=False).index
    rest = [f"the {term(name)} {extent(by_term.get_group(name))}" for name in others]
    page.finding(
        f"In the {traits} trait scores, the {term(first)} by itself explains "
        f"{extent(by_term.get_group(first))} of the variance"
        + (f", and {listed(rest)}." if rest else ".")
    )
    page.heading("What moves a trait score")
    page.text(
        "A trait score is the mean of several questions. Differences between those questions drop "
        "out, and so does much of the chance variation. Each row splits the variance of one score."
    )
    cells = table.assign(cell=table.apply(share, axis=1), term=table["term"].map(term))
    page.table(wide(cells, ["instrument", "subscale"], "term"))


def non_answer_rates(page: Page, study: st.Study) -> None:
    rates = st.non_answers(study).query("status == 'all' and facet == 'all'").set_index("model")
    models = rates.drop(index="all").sort_values("rate")
    page.finding(
        f"{rates.loc['all', 'rate']:.1%} of replies hold no answer: from "
        f"{models['rate'].iloc[0]:.1%} for {models.index[0]} to {models['rate'].iloc[-1]:.1%} for "
        f"{models.index[-1]}. The other findings are about the replies that hold one."
    )


def non_answers(page: Page, fit: st.Fit) -> None:
    non_answer_rates(page, fit.study)
    if "answered" in fit.diagnostics:
        page.heading("What decides whether there is an answer")
        terms = fit.answered().query("scale == 'answered' and term not in @_UNEXPLAINED")
        largest = terms[terms["term"] != "higher_order"].nlargest(2, "mean")
        named = [f"{term(row['term'])}, with {share(row)}" for _, row in largest.iterrows()]
        page.text(f"The largest shares of that variance are those of {', and of '.join(named)}.")
        axes = st.plot_decomposition(fit, "answered", view="answered")
        page.figure("answered", axes, "Shares of the variance of whether a reply holds an answer")


def fit_and_source(page: Page, fit: st.Fit) -> None:
    checks = fit.checks().groupby("scale")["passed"]
    passed = (checks.sum().astype(str) + " of " + checks.size().astype(str)).to_dict()
    shares = fit.decomposition()
    gaps = (100 * (shares["mean"] - shares["moments"]).abs()).groupby(shares["scale"]).max()
    page.heading("How far to trust the fit")
    rows = [
        {
            "Scale": SCALES[scale],
            "Converged": "yes" if fit.diagnostics[scale].converged else "**no**",
            "Smallest ESS": f"{fit.diagnostics[scale].min_ess:.0f}",
            "Largest R-hat": f"{fit.diagnostics[scale].max_rhat:.3f}",
            "Checks passed": passed.get(scale),
            "Gap from moments": "" if pd.isna(gaps[scale]) else f"{gaps[scale]:.2f} points",
        }
        for scale in shown_scales(fit)
    ]
    page.table(pd.DataFrame(rows))
    page.text(
        f"The shares come from the Bayesian model `{fit.spec.name}`, with seed {fit.seed}. ESS and "
        "R-hat show whether its sampler ran long enough. [The checks](../docs/method.md#checks) "
        "ask whether it reproduces each LLM's answers, and a right model passes about 95% of them. "
        "Where fewer pass, the last column shows how much that matters. It is the largest gap "
        "between a share and its estimate by the method of moments, which needs no model but is "
        "rough if many answers are missing."
    )
    source(page, fit.study)


def source(page: Page, study: st.Study) -> None:
    page.heading("Source")
    known = st.datasets().set_index("name")
    if (name := study.provenance.name) in known.index:
        entry = known.loc[name]
        page.bullets([entry["citation"], f"Licence: {entry['licence']}", entry["design"]])
    for note in study.provenance.notes:
        page.text(note)


def wide(cells: pd.DataFrame, rows: list[str], columns: str) -> pd.DataFrame:
    """The column `cell` as a table, with rows and columns in their order of appearance."""
    table = cells.pivot_table("cell", rows, columns, aggfunc="first", sort=False, observed=True)
    return table.rename_axis([name.capitalize() for name in rows]).reset_index()


def estimates(table: pd.DataFrame, value: str) -> pd.DataFrame:
    return table.assign(cell=table.apply(estimate, axis=1, value=value))
