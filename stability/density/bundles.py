"""Which effects are centred together, as the rows of `kernels.centring`.

A row always holds a table's contrasts of the options. The answers also tie tables to each other: an
LLM that is certain in one language shows only the sum of `profile` and `language:profile`. So short
dimensions are folded into the rows, which joins the tables that are left with the same dimensions.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import block_diag

from stability.density.families.family import Family
from stability.density.kernels.lanes import LANES
from stability.spec.effects import Dimension, Effect

_MOST_CONTRASTS = 12  # With more, each contrast of the options is a row of its own.
_WIDEST = 100  # Warm-up evaluates the likelihood for each column.
# The vector operations that one bundle may cost, which is somewhat less than the likelihood does.
_WORK_PER_LOGIT, _FREE_WORK = 2.5, 30_000


@dataclass(frozen=True, eq=False)
class Bundle:
    """Tables whose parameters make rows of one width, with one row for each place `along`."""

    family: Family
    effects: tuple[Effect, ...]
    deviations: tuple[Effect, ...]  # none, or for each effect the copies that deviate from it
    along: tuple[Dimension, ...]

    @cached_property
    def copies(self) -> int:
        """How many rows deviate from each shared one."""
        pairs = zip(self.effects[:1], self.deviations, strict=False)
        return sum(math.prod(own.shape) // math.prod(shared.shape) for shared, own in pairs)

    @cached_property
    def parameters(self) -> np.ndarray:
        """(1 + copy, column, row): where each is in the sampler's vector."""
        at = self.family.parameter_indices
        indices = np.concatenate(
            [self._arranged(own, at) for own in (self.effects, self.deviations) if own]
        )
        return indices.reshape(len(indices), 1, -1) if self.apart else indices

    def precision(self, curvature_along: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """H of each row on which the answers bear directly, as (copy, row, column, column).

        `curvature_along` multiplies the flat array by minus the likelihood's Hessian. All rows are
        moved at once, since no cell depends on two of them.
        """
        slots, basis = self._slots_and_basis
        direction, columns = np.zeros(self.family.flat_size), []
        for contrast in basis.T:
            direction[slots] = contrast[:, None]
            columns.append(basis.T @ curvature_along(direction)[slots])
        blocks = np.reshape(columns, (*np.shape(columns)[:3], *map(len, self.along)))
        for axis, dimension in enumerate(self.along, start=3):
            blocks = dimension.of_parameters(blocks.swapaxes(0, axis)).swapaxes(0, axis)
        blocks = blocks.reshape(*blocks.shape[:3], -1)
        if self.apart:
            return np.einsum("cmcr->mcr", blocks).reshape(blocks.shape[1], -1, 1, 1)
        return blocks.transpose(1, 3, 0, 2)

    @property
    def affordable(self) -> bool:
        """A tile costs about the cube of its width, or a third of that without copies."""
        rows = math.prod(len(dimension.free) for dimension in self.along)
        width = sum(math.prod(effect.free_shape) for effect in self.effects) // rows
        tiles = math.ceil(rows / LANES) * (1 + self.copies)
        if rows == 1:
            tiles = 1 + math.ceil(self.copies / LANES)
        work = tiles * width**3 / (1 if self.copies else 3)
        logits = len(self.family.model.cells) * self.family.width
        return width <= _WIDEST and work <= _FREE_WORK + _WORK_PER_LOGIT * logits

    @property
    def apart(self) -> bool:
        """Whether each contrast is a row of its own."""
        leading = self.family.leading_dimensions(self.effects[0])
        return any(len(dimension.free) > _MOST_CONTRASTS for dimension in leading)

    @cached_property
    def _slots_and_basis(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the levels (copy, folded level, row) are in the flat array, and what each column
        does to the folded levels."""
        bases = (
            reduce(np.kron, [np.ones((1, 1)), *(d.basis for d in self._folded(effect))])
            for effect in self.effects
        )
        slots = self._arranged(self.deviations or self.effects, self.family.table_indices)
        return slots, block_diag(*bases)

    def _folded(self, effect: Effect) -> list[Dimension]:
        return [d for d in effect.dimensions if d.name not in _names(self.along)]

    def _arranged(self, effects: Sequence[Effect], values: dict[Effect, np.ndarray]) -> np.ndarray:
        """The tables side by side, as (copy, column, row)."""
        parts = []
        for effect, shared in zip(effects, self.effects, strict=True):
            names, inner = _names(effect.dimensions), _names([*self._folded(shared), *self.along])
            copy = [axis for axis, name in enumerate(names) if name not in inner]
            table = values[effect].transpose([*copy, *map(names.index, inner)])
            rows = math.prod(table.shape[table.ndim - len(self.along) :])
            parts.append(table.reshape(math.prod(table.shape[: len(copy)]), -1, rows))
        return np.concatenate(parts, axis=1)


def bundles_of(family: Family) -> tuple[list[Bundle], list[Bundle]]:
    """Those of the LLMs' parameters, with the sensitivities last, and those of the terms."""
    effect_of = dict(zip(family.model.terms, family.effects, strict=False))
    paired = {
        effect_of[term.deviates_from]: effect
        for term, effect in effect_of.items()
        if term.deviates_from and term.seen is None
    }
    plain = [e for e in effect_of.values() if e not in {*paired, *paired.values()}]
    of_llms = [b for effects in family.llm_effects.values() for b in _joined(family, effects, [])]
    of_llms += _joined(family, family.sensitivity_effects[:1], family.sensitivity_effects[1:])
    of_terms = _joined(family, plain, []) + _joined(family, list(paired), list(paired.values()))
    return of_llms, of_terms


def _joined(family: Family, effects: list[Effect], deviations: list[Effect]) -> list[Bundle]:
    """Fold the shortest dimensions first, wherever the wider rows are affordable."""
    bundles = {_names(own.along): own for own in _single(family, effects, deviations)}
    lengths = {d.name: len(d.free) for bundle in bundles.values() for d in bundle.along}
    for name in sorted(lengths, key=lengths.__getitem__):
        for key in [key for key in bundles if name in key and not bundles[key].apart]:
            bundle = bundles[key]
            folded = replace(bundle, along=tuple(d for d in bundle.along if d.name != name))
            if host := bundles.get(_names(folded.along)):
                folded = replace(
                    folded,
                    effects=host.effects + bundle.effects,
                    deviations=host.deviations + bundle.deviations,
                )
            if folded.affordable:
                del bundles[key]
                bundles[_names(folded.along)] = folded
    return list(bundles.values())


def _single(family: Family, effects: list[Effect], deviations: list[Effect]) -> Iterator[Bundle]:
    for number, effect in enumerate(effects):
        if math.prod(effect.free_shape):
            along = effect.dimensions[len(family.leading_dimensions(effect)) :]
            yield Bundle(family, (effect,), tuple(deviations[number : number + 1]), along)


def _names(dimensions: Sequence[Dimension]) -> tuple[str, ...]:
    return tuple(dimension.name for dimension in dimensions)
