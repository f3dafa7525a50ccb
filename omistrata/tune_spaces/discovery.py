"""The settings with which `auto` finds clusters. None is searched."""

MOST_CLUSTERS = 30
FEWEST_PER_CLUSTER = 5  # patients, on average, where the number of clusters is chosen
POWER_SLOPE = 0.12  # of the power of k in the gap score, which is 1 at 1,000 patients, against log(patients)
MIN_STABILITY = 0.75  # from which a cluster, or a clustering, is called stable

COMPONENTS = 30  # of each omics
WHITENING = 0.25  # each component is divided by this power of its SD
DAMPING = 0.2  # and multiplied by this power of the share of its variance that is above noise
LIFT = 0.5  # the constant coordinate that is added before taking cosines, in median lengths
NEIGHBOURS = 1.5  # times the square root of the number of patients
MOST_IN_GRAPH = 4000  # patients; the rest of a larger cohort is assigned like new patients
SHRINKAGE = 1.0  # added to the covariance within clusters, in mean variances

FULL_WEIGHT_FEATURES = 200  # a narrower omics has less weight, in proportion
COPY_NUMBER_FEATURES = 40  # what copy numbers count as at most: about one for each chromosome arm
NUISANCE_SHARE = 0.5  # a direction is removed if batch, sex or depth explains more of it, beyond chance
UNEVEN_DEPTH = 0.5  # the SD of log depths from which depth is removed; CPM copes with less, which may be biology

LEVEL = 0.05  # of the test of whether there are clusters
GRAPH_SHARE, GAP_SHARE = 0.5, 0.25  # of the level, for each statistic; the rest allows for the misfit of any null
NULL_DRAWS = (16, 48, 144)  # simulated cohorts: more, while the verdict could turn on their number
NULL_PATIENTS = 250

CONSENSUS_PATIENTS = 600
CONSENSUS_DRAWS = 20
CONSENSUS_SHARE = 0.8
