"""The version of each stage whose results are cached. A stage that is not listed is never cached.

A cached result is keyed by its stage, these versions and the content of its arguments. Raise a stage's version in
any change that makes it return something else for the same arguments. Later stages then follow by themselves, as
their arguments differ. Any other change, to a caption or a name, keeps the cache.
"""

PREPROCESSING_VERSION = 1  # normalisation and scaling, on which every pass over the shards depends

STAGE_VERSIONS = {
    # Passes over the shards
    "totals": 1,
    "sketch": 1,
    "project": 1,
    "apply": 1,
    "attribute": 1,
    # Jobs
    "encode": 1,
    "reduce": 1,
    "join": 1,
    "search": 1,
    "fit": 1,
    "predict": 2,
    "explain": 1,
    "map": 1,
}
