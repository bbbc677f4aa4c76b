"""How the sampler steps, and what to change when a run diverges or mixes slowly."""

from dataclasses import dataclass, replace
from typing import Self

from stability.sampling.draws import TARGET_ESS, Diagnostics

_FEW_PARAMETERS, _FEW_CELLS = 500, 1000
_LENGTH, _LONGER = 4.5, 18.0  # of a mean trajectory, in SDs of a round posterior
_ENOUGH_TO_JUDGE, _TOO_MANY = 500, 2500  # draws per chain


@dataclass(frozen=True)
class StepPolicy:
    """Each remedy is tried once, so a fit starts over at most twice."""

    small: bool  # such a posterior is cheap and far from normal, so its steps are shorter
    few_parameters: bool  # then even one divergence is worth another run
    careful: bool = False
    length: float = _LENGTH

    @classmethod
    def for_size(cls, parameters: int, cells: int) -> Self:
        few = parameters < _FEW_PARAMETERS
        return cls(small=few or cells < _FEW_CELLS, few_parameters=few)

    @property
    def patience(self) -> int:
        """How many times the shortest warm-up is taken."""
        return 2 if self.small or self.careful else 1

    @property
    def target_accept(self) -> float:
        if self.careful:
            return 0.98 if self.few_parameters else 0.95
        return 0.9 if self.small else 0.8

    def must_change(self, verdict: Diagnostics) -> bool:
        return self._stalled(verdict) or self._diverged(verdict)

    def after(self, verdict: Diagnostics) -> Self:
        """Smaller steps after divergences, and more of them after a stall; else the same."""
        return replace(
            self,
            careful=self.careful or self._diverged(verdict),
            length=_LONGER if self._stalled(verdict) else self.length,
        )

    def _stalled(self, verdict: Diagnostics) -> bool:
        """Whether a few slow directions would take far more draws than longer trajectories."""
        needed = verdict.draws * TARGET_ESS / verdict.min_ess
        return self.length < _LONGER and verdict.draws >= _ENOUGH_TO_JUDGE and needed > _TOO_MANY

    def _diverged(self, verdict: Diagnostics) -> bool:
        draws = verdict.chains * max(verdict.draws, _ENOUGH_TO_JUDGE)
        excused = 0 if self.few_parameters else draws / (400 if self.small else 1000)
        return not self.careful and verdict.divergences > excused
