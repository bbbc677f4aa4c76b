"""From variance components to the shares that are reported."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from stability.decompose.anova import Anova, Nest, embed, residual_variances
from stability.spec.bound_model import BoundModel
from stability.study.design.factors import Design, Factor
from stability.study.names import IDEA, MODEL

type Component = tuple[Factor, ...]  # the empty one is the noise

NOISE, HIGHER_ORDER, RESIDUAL = "noise", "higher_order", "residual"
_LEFT_OVER = (HIGHER_ORDER, NOISE, RESIDUAL)

_NO_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Grouping:
    """Named sums of the flattened lattice, as shares of the components that are `counted`."""

    names: list[str]
    members: np.ndarray  # (component, name), 0 or 1
    counted: np.ndarray  # (component,)

    def total(self, variances: np.ndarray) -> np.ndarray:
        return variances @ self.counted

    def shares(self, variances: np.ndarray) -> np.ndarray:
        return as_shares(variances @ self.members, self.total(variances))


def as_shares(variances: np.ndarray, total: np.ndarray) -> np.ndarray:
    """NaN where there is no variance to share out."""
    return variances / np.where(total > _NO_VARIANCE, total, np.nan)[..., None]


def embedded(
    model: BoundModel, p: np.ndarray, scores: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """`anova.embed` for the distributions of this model's family."""
    return (p[:1] - model.centre_and_unit[0], p[1]) if model.of_numbers else embed(p, scores)


def anova_of(
    model: BoundModel, p: np.ndarray, scores: np.ndarray | None, nests: Sequence[Nest]
) -> Anova:
    """The decomposition of distributions (option, *draws, *grid) that this design can identify.

    Without repeats, the interaction of all facets cannot be told from noise. So it counts as error,
    as in any ANOVA without replication. Otherwise shares would depend on the model's link function.
    """
    means, noise = embedded(model, p, scores)
    error = None if model.separates_noise else residual_variances(means, nests)
    return Anova(means, noise, nests, error)


def components_of(design: Design) -> list[Component]:
    """The factors behind each entry of the flattened lattice."""
    choices = product(*([None, *nest] for nest in design.axes))
    return [tuple(f for f in design.factors if f in chosen) for chosen in choices]


def name_of(component: Iterable[Factor]) -> str:
    return ":".join(factor.name for factor in component) or NOISE


def ways_of_asking(design: Design) -> list[Factor]:
    return [f for f in design.factors if not {MODEL, IDEA} & set(f.roles)]


def by_term(model: BoundModel, fixed: Factor | None = None) -> Grouping:
    """Main effects, two-way interactions and the spec's further terms, then what is left.

    With a `fixed` factor, the terms that remain within one of its levels.
    """
    further = {_visible(model, term.factors) for term in model.stated_terms}

    def term(component: Component) -> list[str]:
        return [name_of(component) if len(component) <= 2 or component in further else HIGHER_ORDER]

    return _grouping(model, term, fixed)


def by_role(model: BoundModel) -> Grouping:
    """The same with facets replaced by their roles."""
    order = [factor.role for factor in model.design.factors]

    def roles(component: Component) -> list[str]:
        named = sorted({factor.role for factor in component}, key=order.index)
        return [":".join(named) if len(named) <= 2 else HIGHER_ORDER]

    return _grouping(model, roles)


def source_of(component: Component) -> str:
    """One of the few groups with which a report opens: the first that the component has."""
    roles = {factor.roles for factor in component}
    if any({MODEL, IDEA, "profile"}.isdisjoint(own) for own in roles):
        return "asking"
    if ("profile",) in roles:
        return "profile"
    if any(len(own) > 1 for own in roles):
        return "confounded"
    return MODEL if (MODEL,) in roles else IDEA


def by_source(model: BoundModel) -> Grouping:
    return _grouping(model, lambda component: [source_of(component)])


def by_total_effect(model: BoundModel, fixed: Factor | None = None) -> Grouping:
    """Each facet with every interaction that it is part of. These overlap."""
    overlapping = _grouping(model, lambda component: [factor.name for factor in component], fixed)
    facets = [i for i, name in enumerate(overlapping.names) if name not in _LEFT_OVER]
    names = [overlapping.names[i] for i in facets]
    return Grouping(names, overlapping.members[:, facets], overlapping.counted)


def by_way_of_asking(model: BoundModel) -> Grouping:
    """One total effect for all facets that are neither model nor idea, if there are any."""
    totals = by_total_effect(model)
    asking = [factor.name for factor in ways_of_asking(model.design)]
    columns = [i for i, name in enumerate(totals.names) if name in asking]
    if not columns:
        return Grouping([], totals.members[:, :0], totals.counted)
    members = totals.members[:, columns].max(axis=1, keepdims=True)
    return Grouping([", ".join(totals.names[i] for i in columns)], members, totals.counted)


def _grouping(
    model: BoundModel, names_for: Callable[[Component], Sequence[str]], fixed: Factor | None = None
) -> Grouping:
    rest = HIGHER_ORDER if model.separates_noise else RESIDUAL
    names: list[Sequence[str]] = []
    components = components_of(model.design)
    for component in components:
        visible = _visible(model, component)
        if not component:
            names.append([NOISE if model.separates_noise else RESIDUAL])
        elif not visible or (fixed and _outside(fixed, component) != component):
            names.append([])
        elif _estimated(model, component):
            names.append([rest if name == HIGHER_ORDER else name for name in names_for(visible)])
        else:
            names.append([rest])
    return named_sums(model.design, [_visible(model, c) for c in components], names)


def named_sums(
    design: Design, components: Sequence[Component], names: Sequence[Sequence[str]]
) -> Grouping:
    """Add up the components that share a name. The simplest terms come first."""
    sizes = [(len(c), [*map(design.factors.index, c)]) for c in components]
    simplest_first = sorted(range(len(components)), key=sizes.__getitem__)
    ordered = list(dict.fromkeys(name for i in simplest_first for name in names[i]))
    ordered.sort(key=lambda name: _LEFT_OVER.index(name) if name in _LEFT_OVER else -1)
    members = np.array([[name in own for name in ordered] for own in names], float)
    return Grouping(ordered, members, members.any(axis=1).astype(float))


def _visible(model: BoundModel, component: Component) -> Component:
    """Where options are per idea, a term is merged with its idea interaction, and idea is gone."""
    idea = model.design.factor_of(IDEA)
    if model.cells.options.shared or idea is None:
        return component
    return _outside(idea, component)


def _outside(factor: Factor, component: Component) -> Component:
    """The component's factors that still vary within one level of `factor`."""
    return tuple(f for f in component if f.axis != factor.axis or f.depth > factor.depth)


def _estimated(model: BoundModel, component: Component) -> bool:
    """A component has its own row if the model has a term for it, or the cells show it."""
    visible = _visible(model, component)
    if any(_visible(model, term.factors) == visible for term in model.stated_terms):
        return True
    sparse = (term for term in model.saturated_terms if term.seen is not None)
    return model.separates_noise and all(_visible(model, t.factors) != visible for t in sparse)
