"""Problems with the input or the fit that could change the main finding, a sentence to a kind."""

from collections.abc import Iterator
from typing import Any

from stability.errors import setting
from stability.report.elements import Alert, Caution
from stability.report.headline import Headline
from stability.report.sections import diagnostics, non_answers
from stability.report.sections.instruments import psychometrics
from stability.report.tables import Description, Estimates, is_whole
from stability.report.wording import counted, joined, shortened, whole_percent
from stability.spec.bind import left_out
from stability.study.names import IDEA
from stability.study.study import Study

_NOTABLE = 0.01  # Smaller fractions of non-answers or of empty cells are reported further down.
_LARGE_SHARE = 0.05  # The priors' say in a smaller share cannot change the main finding.


def alerts(description: Description, estimates: Estimates | None = None) -> list[Alert]:
    """What comes before everything else."""
    texts = []
    if estimates and estimates.unconverged:
        texts.append(
            f"This fit has not converged (for {joined(estimates.unconverged)}), so do not quote "
            "its shares, intervals or checks: fit again with a larger budget."
        )
    if description.study.provenance.simulated:
        texts.append("These answers are simulated, so nothing here describes a real LLM.")
    texts.append(non_answers.unequal_parse_rates(description))
    return [Alert(text) for text in texts if text]


def on_input(description: Description, top: Headline[Any] | None) -> Caution | None:
    problems = [*_of_replies(description), *(_of_design(top) if top else ())]
    if len(problems) < 2:
        return Caution(f"Keep in mind that {problems[0]}.") if problems else None
    *first, last = problems
    return Caution("Keep in mind that:", [*(f"{problem};" for problem in first), f"{last}."])


def on_fit(top: Headline[Estimates]) -> Caution | str:
    if not top.converged:
        return ""
    estimates = top.results
    checks = estimates.behind(estimates.checks, top.labels)
    # Trait scores are decomposed from the answers themselves, and the fit only fills in gaps.
    fills_in = top.imputed >= _NOTABLE
    priors = estimates.behind(estimates.prior_sensitivity, top.labels).merge(
        estimates.decomposition
    )
    leans = (priors["sensitive"] & (priors["mean"] >= _LARGE_SHARE)).any()
    leans &= fills_in or not top.of_traits
    text = "Technical checks of the statistical fit found no misfit, and it converged"
    if misfit := not checks["passed"].all():
        failed = f"converged but {diagnostics.failures(checks)}"
        text = f"The statistical fit {failed}; the numbers here are corrected for that"
        if fills_in:
            text = f"The statistical fit {failed}, so the answers that it fills in may be off"
        elif top.of_traits:
            text = (
                "These numbers come straight from the answers; the statistical fit, which is used "
                f"further down, {failed}"
            )
    if leans:
        text += "; some of the numbers depend noticeably on its prior assumptions"
    return Caution(f"{text}.") if leans or (misfit and fills_in) else f"{text}."


def _of_replies(description: Description) -> Iterator[str]:
    study, dependence = description.study, description.run_dependence
    if not study.provenance.validity_known:
        yield (
            "the original study dropped or retried invalid replies without counting them, so "
            "refusals may be hidden"
        )
    elif (rate := description.non_answers["rate"].iloc[0]) >= _NOTABLE:
        treated = "count as wrong" if study.has_target else "are left out"
        yield f"{whole_percent(rate)} of the replies hold no answer and {treated}"
    if not all(options.declared for options in study.option_sets):
        yield f"the options were taken from the data (declare them with {setting('options')})"
    if psychometrics.on_keys(description):
        yield "some items run against the rest of their trait, as if a reverse key were missing"
    if dependence["dependent"].any():
        models = joined(map(shortened, dependence["model"][dependence["dependent"]]), 3)
        yield f"answers within a run move together for {models}, so shares may look too certain"


def _of_design(top: Headline[Any]) -> Iterator[str]:
    results, first = top.results, top.results.model(top.labels[0])
    fitted = isinstance(results, Estimates)
    if top.coverage < 1 and is_whole(top.labels[0]):
        covered, asked = (
            sum(cells.levels[IDEA].nunique() for cells in blocks)
            for blocks in (top.blocks, results.study.blocks)
        )
        others = (
            "have no ordered scale with two ends" if first.key.scale == "score" else "are numbers"
        )
        yield (
            f"the split of the variation covers {covered:,} of the {asked:,} questions, as the "
            f"others {others}"
        )
    elif top.coverage < 1:
        yield (
            f"the split of the variation covers {whole_percent(top.coverage)} of the answered "
            "prompts, as the others differ in options or design"
        )
    if first.key.scale == "score" and (rate := off_scale_rate(results.study)) >= _NOTABLE:
        example = next(o.off_scale[0] for o in results.study.option_sets if o.off_scale)
        yield f"answers such as “{shortened(example, 30)}” ({whole_percent(rate)}) have no score"
    if fitted and not top.of_accuracy:
        silent = results.audit[results.audit["kind"] == "left out"]
        if len(silent):
            yield f"at least one {joined(silent['facets'].unique())} has no valid answer at all"
    for side in left_out(first.spec, results.study):
        yield (
            f"the split of the variation leaves out {side.name} "
            f"({counted(side.replies, 'reply', 'replies')}), which only some models were given, "
            "and in few of the prompts"
        )
    if "confounded" in (sources := set(top.shares["source"])):
        group, *groups = map(joined, top.nouns_of("confounded"))
        changed = ", as did ".join([f"{group} changed together", *groups])
        yield f"{changed}, so there is no telling which of them had the effect"
    if top.imputed >= _NOTABLE:
        yield (
            f"{whole_percent(top.imputed)} of the pairings of a model with a prompt have no answer "
            f"and are {'filled in by the fit' if fitted else 'taken to be like the others'}"
        )
    if "residual" in sources and not top.of_traits:
        hidden = "effects of the prompt" if sources & {*top.of_prompt} else "real differences"
        yield f"with too few repeats to tell them from chance, some {hidden} count as unexplained"
    if not first.cells.options.shared:
        yield "options differ by question, so only variation within questions is counted"


def off_scale_rate(study: Study) -> float:
    """The fraction of the valid answers, cell by cell, that have no score."""
    blocks = [cells for cells in study.blocks if cells.options.ordered]
    unscored = sum(cells.frequencies[:, len(cells.options.scale) :].sum() for cells in blocks)
    return unscored / sum(map(len, blocks))
