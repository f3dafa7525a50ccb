"""How a large budget of trials is spent."""

SMALL_BUDGET = 16  # up to so many candidates are drawn at once, and none is dropped; the default GBDT grid has as many
MIN_WAVE = 4  # candidates that are proposed together, and so can be tried in parallel
MOST_WAVES = 10  # a larger budget makes larger waves
KEPT_AFTER_FIRST_FOLD = 0.25  # a candidate goes on if its loss so far is within this best share of earlier ones
KEPT_AFTER_LATER_FOLDS = 0.5  # the same, of the earlier ones that came as far
JUDGE_TRIALS = 5  # settings of the linear model that judges each CP decomposition, where its space has a range
