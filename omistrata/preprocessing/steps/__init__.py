"""Steps that are fitted on training samples, feature by feature. To add one, subclass `FittedStep` and list it here."""

from omistrata.preprocessing.steps.batch_correction import BatchCorrection
from omistrata.preprocessing.steps.fitted_step import FittedStep

# In the order in which they run, after normalisation. `Scaler` always runs, and runs last, so it is not listed.
STEPS: dict[str, type[FittedStep]] = {"batch correction": BatchCorrection}
