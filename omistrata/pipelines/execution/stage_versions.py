"""The version of each stage whose results are cached, or lead to results that are.

A job's key is made of its stage's version, its function's name, and the keys of its arguments. Raise a stage's version
in any change that makes one of its jobs return something else for the same arguments. Later stages then follow by
themselves, as their arguments' keys differ. Any other change, to a caption or a variable's name, keeps the cache.
"""

PREPROCESSING_VERSION = 2  # normalisation, scaling and the order of sums, on which every pass over the shards depends

STAGE_VERSIONS = {
    "totals": 1,
    "sketch": 1,
    "project": 1,
    "gather": 1,
    "tile": 1,
    "encode": 1,
    "reduce": 1,
    "apply": 1,
    "join": 1,
    "search": 1,
    "fit": 2,
    "predict": 2,
    "explain": 2,
    "attribute": 1,
    "map": 1,
}
