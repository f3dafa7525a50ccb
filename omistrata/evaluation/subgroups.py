"""Held-out scores within each cohort, stratum or other subgroup of the patients."""

from typing import Any

import numpy as np

from omistrata.evaluation.predictions import Predictions
from omistrata.evaluation.scoring import Scorer

SubgroupScores = dict[str, dict[str, dict[str, Any]]]  # by what divides the patients, and then by subgroup


def score_subgroups(scorer: Scorer, repeated: list[Predictions], subgroups: dict[str, np.ndarray]) -> SubgroupScores:
    """Score one model's predictions within each subgroup. Nothing is refitted, and the bootstrap is the task's.

    Parameters
    ----------
    scorer : Scorer
    repeated : list of Predictions
        One for each repeat.
    subgroups : dict of str to ndarray of str, of shape (n_samples,)
        Each sample's subgroup, or "" for none, under each way of dividing them. A way that puts all held-out
        patients in one subgroup is left out.

    Returns
    -------
    dict
        For each subgroup, its "patients" and the interval of each score.
    """
    scores: SubgroupScores = {}
    for by, names in subgroups.items():
        held_out = np.unique(names[repeated[0].rows]).tolist()
        for name in filter(None, held_out) if len(held_out) > 1 else ():
            within = [predictions.take(np.flatnonzero(names[predictions.rows] == name)) for predictions in repeated]
            rows = within[0].rows
            scores.setdefault(by, {})[name] = {"patients": len(rows)} | scorer.intervals(
                scorer.everything(within), rows
            )
    return scores


def subgroup_rows(scores: SubgroupScores) -> list[dict[str, Any]]:
    """The rows of the `subgroups` table: one for each subgroup and score."""
    return [
        {"by": by, "subgroup": name, "patients": entry["patients"], "score": score} | interval
        for by, by_name in scores.items()
        for name, entry in by_name.items()
        for score, interval in entry.items()
        if score != "patients"
    ]
