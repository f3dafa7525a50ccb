"""Bring inner held-out scores to the final model's level in each stratum.

A stratified loss does not change when all of a stratum's scores move together, so each fit puts a stratum at a level
of its own. Cut points and baseline hazards come from the inner fits' scores, and must suit the final model's.
"""

from dataclasses import replace

import numpy as np

from omistrata.models.outcome import rows_of_each
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import PatientData, TrainingSet

FEWEST_TO_LEVEL = 10  # of a stratum in one inner fold; moving fewer would copy their scores as training patients


def level_strata(fit: MethodFit, training_set: TrainingSet, patients: PatientData) -> MethodFit:
    """The `fit`, with the mean held-out score of each stratum moved to the final model's mean for those `patients`."""
    outcome = training_set.outcome
    final = fit.predictor.scores(patients.inputs(fit.predictor))
    strata = rows_of_each(outcome.within_strata(np.zeros(patients.size)))
    by_fold = [rows for rows in rows_of_each(outcome.within_strata(training_set.inner)) if len(rows) >= FEWEST_TO_LEVEL]
    held_out = fit.held_out.astype(float)
    for rows in strata + by_fold:
        held_out[rows] += (final[rows] - held_out[rows]).mean(axis=0)
    return replace(fit, held_out=held_out)
