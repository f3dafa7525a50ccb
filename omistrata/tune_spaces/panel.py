"""The settings of `panel`. Only its size is searched."""

SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)  # those tried where the study gives none
LARGEST_SIZE = 300
NEGLIGIBLE_GAIN = 0.02  # a size is as good as the best if it lacks only this share of what that adds

CANDIDATES = 600  # the best features by their score test, over all omics
REFERENCE_FEATURES = 10  # the most stable of each omics whose values are relative, as further candidates

# Ridge penalties, as multiples of a scaled feature's variance. In selecting, a large one keeps some features that
# repeat each other, so that their noise averages out.
SELECTION_PENALTY = 0.5
WEIGHT_PENALTY = 0.05

# The teacher is the mean of some ridge models. For each kind of loss, by the number of best features that one reads:
# its penalty, as a share of their total variance.
TEACHERS = {
    "classification": {60: 0.03, 200: 0.05, CANDIDATES: 0.05},
    "regression": {30: 0.1, 200: 0.3, CANDIDATES: 0.3},
    "survival": {60: 1.5, 200: 1.5, CANDIDATES: 1.0},
}
