"""Whether a new cohort's survival times can be in the unit that a model was trained on."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

if TYPE_CHECKING:
    from omistrata.tasks.survival_outcome import SurvivalTimes

APART = 5.0  # the nearest units differ by more: weeks and days by 7, years and months by 12
FEWEST_EVENTS = 3


def unit_mismatch(
    outcome: "SurvivalTimes", event_times: list[float], times: list[float], follow_up: float | None
) -> str:
    """The evidence that `outcome` is in another unit; empty if there is none.

    A short follow-up gives early events too, but few of them. So times count as too small only if far more
    patients have an early event than training allows, even had every training patient had an event.

    Parameters
    ----------
    outcome : SurvivalTimes
        Before any censoring at `follow_up`.
    event_times, times : list of float
        As the model's `RiskOutputs` hold them.
    follow_up : float or None
        The time at which training patients were censored.
    """
    events = outcome.time[(outcome.event > 0) & (outcome.time > 0)]
    if len(events) < FEWEST_EVENTS:
        return ""
    median = float(np.median(events))
    if not event_times:
        return _against_horizon(outcome, events, min([*times[-1:], follow_up or np.inf]))
    early, usual, late, longest = event_times
    evidence = f"half of the events come by {median:.4g}, and in training came by {usual:.4g}"
    if median < usual / APART:
        allowed = 2 * np.interp(median, [0, early, usual], [0, 0.1, 0.5])
        at_risk = int(((outcome.event > 0) | (outcome.time >= median)).sum())
        surprise = special.bdtrc(int((events <= median).sum()) - 1, at_risk, allowed)
        return evidence if surprise < 0.01 else ""
    if follow_up and longest >= follow_up:  # training saw no later events, so late ones prove nothing alone
        thinned_out = late < 0.8 * follow_up
        return evidence if median > 3 * APART * usual and (thinned_out or np.mean(events <= follow_up) < 0.05) else ""
    return evidence if median > APART * usual and median > 1.5 * late else ""


def _against_horizon(outcome: "SurvivalTimes", events: np.ndarray, horizon: float) -> str:
    """For a model that knows only the time up to which its study looked."""
    if not np.isfinite(horizon):
        return ""
    if outcome.time.max() < horizon / APART and len(events) > 0.2 * len(outcome.time):
        return f"they end at {outcome.time.max():.4g}, and the study looked as far as {horizon:g}"
    if np.median(events) > APART * horizon and np.mean(events <= horizon) < 0.05:
        return f"half of the events come after {np.median(events):.4g}, and the study looked as far as {horizon:g}"
    return ""
