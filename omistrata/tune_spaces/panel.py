"""The settings of `panel`. Only its size is searched."""

from dataclasses import dataclass

SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)  # those tried where the study gives none
LARGEST_SIZE = 300
NEGLIGIBLE_GAIN = 0.02  # a size is as good as the best if it lacks only this share of what that adds

CANDIDATES = 600  # the best features by their score test, over all omics
REFERENCE_FEATURES = 10  # the most stable of each omics whose values are relative, as further candidates

# The noise that selection assumes in each scaled feature, as a variance. It keeps some features that repeat each
# other, so that their noise averages out.
REDUNDANCY = 1.0
SELECTION_PENALTY = 30.0  # ridge, in the fits during selection
REFIT_GROWTH = 0.3  # the share by which the chosen features grow between those fits
WEIGHT_PENALTY = 2.0  # ridge, in the fit of a panel's weights


@dataclass(frozen=True)
class TeacherSpace:
    """The model that a panel reproduces: the mean of some ridge models.

    Attributes
    ----------
    penalties : dict of int to float
        By the number of best features that a model reads: its penalty, as a share of their total variance.
    softening : float
        A factor on its scores. Softer probabilities say more about each patient.
    """

    penalties: dict[int, float]
    softening: float = 1.0


TEACHERS = {
    "classification": TeacherSpace({60: 0.03, 200: 0.05, CANDIDATES: 0.05}, softening=0.5),
    "regression": TeacherSpace({30: 0.1, 200: 0.3, CANDIDATES: 0.3}),
    "survival": TeacherSpace({60: 1.5, 200: 1.5, CANDIDATES: 1.0}),
}
