"""Which models a spec stands for in a study: one for each scale of each block."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from stability.errors import InputError, setting
from stability.spec.bound_model import BoundModel, ScaleKey
from stability.spec.spec import Scale, Spec
from stability.study.categoricals import codes_of
from stability.study.design.audit import audit_design
from stability.study.design.cells import Cells
from stability.study.design.factors import Design
from stability.study.design.pooled import ALL_QUESTIONS
from stability.study.design.side_experiments import SideExperiment, without
from stability.study.names import IDEA
from stability.study.right_answers.graded import ACCURACY, graded
from stability.study.study import Study

type Scales = Literal["category", "score", "both"] | None
type Sides = tuple[SideExperiment, ...]

ANSWERED = "answered"  # labels the model of whether there is an answer at all
MIN_NON_ANSWERS = 0.01  # below this rate, the rates say all that there is to say
# Most LLMs always answer, which leaves their sensitivities adrift. No table of theirs is shown.
_OF_NON_ANSWERS = Spec(name=ANSWERED, sensitivities=False)


@dataclass(frozen=True)
class Binding:
    """Models by label. The largest block's are `category` and `score`; others add `[block]`.

    A survey with mixed scales begins with `score[all questions]`.
    """

    models: dict[str, BoundModel]
    skipped: dict[str, str]  # by block, why it has no model
    left_out: Sides


# A report's description and its fit thus share their models, and whatever was computed from them.
_BINDINGS: WeakKeyDictionary[Study, dict[tuple[Spec, Scales], Binding]] = WeakKeyDictionary()
_POOLED: WeakKeyDictionary[Study, dict[tuple[Spec, Scale], BoundModel]] = WeakKeyDictionary()


def bind(
    spec: Spec, study: Study, scale: Scales = None, known: Mapping[str, BoundModel] | None = None
) -> Binding:
    """Models that are `known` from an earlier binding are not made again."""
    if scale not in (None, "category", "score", "both"):
        raise InputError(f"{scale!r} is not a scale. Choose category, score or both.")
    if known:
        return _bind(spec, study, scale, known, left_out(spec, study))
    bindings = _BINDINGS.setdefault(study, {})
    if (spec, scale) not in bindings:
        bindings[spec, scale] = _bind(spec, study, scale, {}, left_out(spec, study))
    return bindings[spec, scale]


def left_out(spec: Spec, study: Study) -> Sides:
    """The side experiments that are in none of this spec's models."""
    return () if spec.literal_design else study.side_experiments


def _design(spec: Spec, study: Study, cells: Cells) -> Design:
    shared = cells.options.shared
    return audit_design(cells.levels, study.roles, shared=shared, literal=spec.literal_design)


def _bind(
    spec: Spec, study: Study, scale: Scales, known: Mapping[str, BoundModel], sides: Sides
) -> Binding:
    """A study of grades or of non-answers is given the `sides` of the study that it came from."""
    models, skipped = {}, {}
    for number, block in enumerate(study.blocks):
        if not len(cells := without(sides, block)):
            skipped[block.name] = "All of its answers are from a side experiment."
            continue
        designs: dict[int, Design] = {}  # by their cells, of which scores may have fewer
        for name in _scales(spec, scale, cells, study):
            key = ScaleKey(name, cells.name if number else "")
            if key.label in known:
                models[key.label] = known[key.label]
                continue
            own = cells.scored(study.keys) if name == "score" else cells
            if not len(own):
                skipped[cells.name] = "Every answer is off the scale, so none has a score."
                continue
            if len(own) not in designs:
                designs[len(own)] = _design(spec, study, own)
            model = BoundModel(spec, own, designs[len(own)], key)
            if obstacle := _obstacle(model):
                skipped[cells.name] = obstacle
            else:
                models[key.label] = model
    scored = any(model.key.scale == "score" for model in models.values())
    if scored and "score" in study.pooled:
        label = ScaleKey("score", ALL_QUESTIONS).label
        whole = known.get(label) or bind_pooled(spec, study, "score")
        models = models if _obstacle(whole) else {label: whole} | models
    # A game still has its choice model, and a benchmark its accuracy.
    if not (models or study.games or bind_accuracy(spec, study)):
        raise InputError(next(iter(skipped.values())))
    return Binding(models, skipped, sides)


def bind_pooled(spec: Spec, study: Study, scale: Scale) -> BoundModel:
    """All questions of a survey with mixed scales. Their scores are numbers, whatever the spec."""
    made = _POOLED.setdefault(study, {})
    if (spec, scale) not in made:
        cells = without(left_out(spec, study), study.pooled[scale].cells)
        design, key = _design(spec, study, cells), ScaleKey(scale, cells.name)
        made[spec, scale] = BoundModel(replace(spec, family=None), cells, design, key)
    return made[spec, scale]


def pooled_first(models: Iterable[BoundModel]) -> list[BoundModel]:
    """The order of a table of shares: all questions, and then the blocks."""
    return sorted(models, key=lambda model: model.cells.name != ALL_QUESTIONS)


def models_of_fit(spec: Spec, study: Study, scale: Scales) -> dict[str, BoundModel]:
    """Every model that a fit samples, and that a saved fit's draws therefore belong to."""
    of_answers = bind(spec, study, scale).models
    return of_answers | bind_accuracy(spec, study) | bind_answered(spec, study)


def bind_accuracy(spec: Spec, study: Study) -> dict[str, BoundModel]:
    """Models of whether a reply is right, if the study has right answers."""
    if not study.has_target:
        return {}
    sides = left_out(spec, study)
    try:
        models = _bind(replace(spec, family=None), graded(study), "category", {}, sides).models
    except InputError:  # every reply is right, or no facet varies
        return {}
    renamed = (replace(model, key=model.key._replace(scale=ACCURACY)) for model in models.values())
    return {model.key.label: model for model in renamed}


def bind_answered(spec: Spec, study: Study) -> dict[str, BoundModel]:
    """Models of whether a reply holds an answer, where enough do not."""
    status, weights = study.answers["status"], study.replies
    declined = weights[~status.isin(["valid", "error"])].sum()
    asked = weights[status != "error"].sum()
    if declined <= MIN_NON_ANSWERS * asked or not study.provenance.validity_known:
        return {}
    own = replace(_OF_NON_ANSWERS, literal_design=spec.literal_design)
    answered = replace(study.answered(), deterministic=False)
    try:
        models = _bind(own, answered, None, {}, left_out(spec, study)).models
    except InputError:  # no facet varies enough to explain the non-answers
        return {}
    renamed = (replace(model, key=model.key._replace(scale=ANSWERED)) for model in models.values())
    return {model.key.label: model for model in renamed}


def _scales(spec: Spec, asked: Scales, cells: Cells, study: Study) -> list[Scale]:
    by_family: dict[str | None, Scales] = {None: "both", "ordinal": "score", "normal": "score"}
    wanted = asked or by_family.get(spec.family, "category")
    scales: list[Scale] = ["category", "score"] if wanted == "both" else [wanted]  # type: ignore[list-item]
    by_default = asked is None and spec.family is None
    if (cells.options.continuous and "score" in scales) or (
        cells.options.as_numbers and by_default
    ):
        return ["score"]
    if cells.options.continuous and any(not b.options.continuous for b in study.blocks):
        return []
    optional = by_default or any(b.options.ordered for b in study.blocks)
    if optional and not cells.options.ordered:
        return [
            name for name in scales if name != "score" and by_family.get(spec.family) != "score"
        ]
    return scales


def _obstacle(model: BoundModel) -> str | None:
    """Why this block cannot be decomposed, if there is a reason."""
    cells = model.cells
    by_idea = not cells.options.shared and IDEA in cells.levels
    idea = codes_of(cells.levels[IDEA]) if by_idea else np.zeros(len(cells), int)
    if cells.options.continuous:
        constant = np.ptp(cells.values.value) == 0
    else:
        row, option = np.nonzero(cells.frequencies)
        chosen = np.bincount(idea[row].astype(int) * len(cells.options) + option)
        constant = np.count_nonzero(chosen) == idea.max() + 1
    if constant:
        scope = "to each idea" if by_idea else "in this block" if cells.name else "in the study"
        return f"Every answer {scope} is the same, so there is no variance to decompose."
    if by_idea and (joint := model.design.factor_of(IDEA)) and len(joint) > idea.max() + 1:
        return (
            f"{joint.name} cannot be told apart, so there is no variance within ideas to split. "
            "If the options mean the same for every idea, declare "
            f"{setting('shared', True)}."
        )
    if not (cells.options.shared or by_idea) and (
        named := [f.name for f in model.design.factors if f.role == IDEA]
    ):
        return (
            "Options that differ by idea need a facet named idea. Map it with "
            f"{setting('columns', {IDEA: named[-1]})}, or declare {setting('shared', True)}."
        )
    # Where options are per idea, differences between ideas are no part of the variance.
    factors = [f for f in model.design.factors if not (by_idea and IDEA in f.roles)]
    if not factors:
        return (
            "No facet varies in a way that could explain the answers. "
            f"Name the facets ({setting('facets')}), or select more of their levels."
        )
    explained = any(set(term.factors) & set(factors) for term in model.terms)
    if not (explained or model.separates_noise):
        return (
            "Without repeats, no effect in this design can be told from noise. "
            f"Add repeats or another facet, or declare {setting('deterministic', True)}."
        )
    return None
