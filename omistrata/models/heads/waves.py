"""The search of one part of a method, in waves of candidates. Each wave learns only from the waves before it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from omistrata.models.heads.search import Candidate, Trial, best
from omistrata.models.heads.tpe import suggest_settings
from omistrata.seeds import derive
from omistrata.tune_spaces.budget import (
    KEPT_AFTER_FIRST_FOLD,
    KEPT_AFTER_LATER_FOLDS,
    MIN_WAVE,
    MOST_WAVES,
    SMALL_BUDGET,
)
from omistrata.tune_spaces.space import Space


@dataclass(frozen=True)
class PartSearch:
    """Which settings of one part to try. It keeps no state, so it proposes the same wherever it runs.

    Attributes
    ----------
    part : str
        A head's name, or "factors".
    space : Space
    budget : int or None
        The most candidates; None for every combination.

    Examples
    --------
    >>> from omistrata.tune_spaces.heads import SvmSpace
    >>> PartSearch("svm", SvmSpace(), 18).waves
    [5]
    >>> PartSearch("svm", SvmSpace(C={"low": 0.1, "high": 100}), 18).waves
    [4, 4, 4, 4, 2]
    """

    part: str
    space: Space
    budget: int | None

    @property
    def waves(self) -> list[int]:
        """The candidates in each wave. There is one wave if the budget is small, or covers the space."""
        if self.budget is None or self.budget >= self.space.size:
            return [int(self.space.size)]
        if self.budget <= SMALL_BUDGET:
            return [self.budget]
        size = max(MIN_WAVE, math.ceil(self.budget / MOST_WAVES))
        return [min(size, self.budget - start) for start in range(0, self.budget, size)]

    def propose(self, wave: int, earlier: list[Trial], seed: int) -> list[Candidate]:
        """The candidates of one wave; none if the search has fewer waves.

        Parameters
        ----------
        wave : int
            Counted from 0.
        earlier : list of Trial
            Of the waves before it, in order. Those of other parts are ignored.
        seed : int

        Returns
        -------
        list of Candidate
        """
        if wave >= len(self.waves):
            return []
        count, seed = self.waves[wave], derive(seed, self.part, wave)
        if wave == 0:
            return [Candidate(self.part, settings) for settings in self.space.draw(count, seed)]
        earlier = [trial for trial in earlier if trial.part == self.part]
        tried, random = [trial.settings for trial in earlier], np.random.default_rng(seed)
        for settings in suggest_settings(self.space, earlier, count, seed):
            tried.append(self.space.unless_tried(settings, tried, random))
        return [Candidate(self.part, settings, cutoffs(earlier)) for settings in tried[len(earlier) :]]

    def run(self, judge: Callable[[Candidate], Trial], seed: int) -> list[Trial]:
        """Propose and `judge` every wave in turn, in this process."""
        trials: list[Trial] = []
        for wave in range(len(self.waves)):
            trials += [judge(candidate) for candidate in self.propose(wave, trials, seed)]
        return trials


def cutoffs(earlier: list[Trial]) -> list[float]:
    """The loss so far above which a candidate is dropped, for each inner fold but the last.

    It is a quantile of the `earlier` trials of one part that came as far, and never below that of the best one.
    """
    limits = []
    for fold, of_best in enumerate(best(earlier, earlier[0].part).losses[:-1]):
        losses = [trial.losses[fold] for trial in earlier if len(trial.losses) > fold]
        kept = KEPT_AFTER_LATER_FOLDS if fold else KEPT_AFTER_FIRST_FOLD
        limits.append(max(float(np.quantile(losses, kept)), of_best))
    return limits
