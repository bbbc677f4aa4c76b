"""How the sampler steps, and what to change when a run diverges or mixes slowly."""

import math
from dataclasses import dataclass, replace
from typing import Self

from stability.sampling.draws import MAX_DIVERGENT_FRACTION, TARGET_ESS, Diagnostics
from stability.spec.bound_model import BoundModel

_FEW_PARAMETERS, _FEW_CELLS = 500, 1000
_STEP_FACTORS = (1, 0.7, 0.35, 0.125)  # by the number of runs that have diverged
_ENOUGH_TO_JUDGE = 500  # draws per chain, for the rate of divergences
USUAL_DRAWS, _TOO_MANY = 300, 1500  # per chain, to converge


@dataclass(frozen=True)
class StepPolicy:
    """Trajectories are lengthened at most once, and steps are shortened at most three times."""

    small: bool  # such a posterior is cheap and far from normal, so its steps are shorter
    few_parameters: bool  # then even one divergence is worth another run
    single_answers: bool  # whether no cell has an effect of its own
    axes: int  # of the grid
    cautions: int = 0  # how often the step has been shortened
    lengthened: float = 1  # the factor on trajectories, after a stall

    @classmethod
    def of(cls, model: BoundModel, parameters: int) -> Self:
        few = parameters < _FEW_PARAMETERS
        return cls(
            small=few or len(model.cells) < _FEW_CELLS,
            few_parameters=few,
            single_answers=not model.cell_effect,
            axes=len(model.design.axes),
        )

    @property
    def patience(self) -> int:
        """How many times the shortest warm-up is taken."""
        return 2 if self.small else 1

    @property
    def target_accept(self) -> float:
        return 0.9 if self.small else 0.8

    @property
    def length(self) -> float:
        """Of a mean trajectory, in SDs of a round posterior.

        With three axes, the effects of a pair rest on the fewest cells, and so their SD is slow.
        """
        return self.lengthened * (5 if self.axes == 3 else 3.5)

    @property
    def spread(self) -> float:
        """How far a trajectory's length may differ from the mean, as a fraction of that.

        One of the mean length ends about as far from the centre as it began. That is good for ESS,
        but not for the R-hat of distances from the median, which many shares are the last to meet.
        """
        return 0.75 if self.axes > 3 else 0.4

    @property
    def step_factor(self) -> float:
        """The fraction of the tuned step that is taken."""
        return _STEP_FACTORS[self.cautions]

    @property
    def firmness(self) -> float:
        """The fraction of the likelihood's mean curvature on which effects are centred.

        Stalls mostly come from single answers that are nearly certain. Their likelihood is flat up
        to a steep wall, so its mean curvature overstates how well they fix an effect.
        """
        return 0.3 if self.single_answers and self.lengthened > 1 else 1.0

    def must_change(self, verdict: Diagnostics) -> bool:
        return self._stalled(verdict) or self._diverged(verdict)

    def after(self, verdict: Diagnostics) -> Self:
        """Smaller steps after divergences, and more of them after a stall; else the same."""
        # A direction in which the chain diffuses mixes with the square of the length.
        longer = min(math.sqrt(draws_needed(verdict) / USUAL_DRAWS), 3)
        return replace(
            self,
            cautions=self.cautions + self._diverged(verdict),
            lengthened=longer if self._stalled(verdict) else self.lengthened,
        )

    def _stalled(self, verdict: Diagnostics) -> bool:
        """Whether a few slow directions would take far more draws than longer trajectories."""
        return self.lengthened == 1 and draws_needed(verdict) > _TOO_MANY

    def _diverged(self, verdict: Diagnostics) -> bool:
        draws = verdict.chains * max(verdict.draws, _ENOUGH_TO_JUDGE)
        excused = 0 if self.few_parameters else draws / (400 if self.small else 1000)
        if self.cautions:  # By now, only what would keep the fit from converging is worth a run.
            excused = MAX_DIVERGENT_FRACTION * draws
        return self.cautions + 1 < len(_STEP_FACTORS) and verdict.divergences > excused


def draws_needed(verdict: Diagnostics) -> float:
    return verdict.draws * TARGET_ESS / verdict.min_ess
