"""Seeds that depend on what is being fitted, never on where or in which order."""

import numpy as np
import xxhash


def derive(*parts: object) -> int:
    """Derive a 31-bit seed from plain values, such as (seed, fold, omics, candidate).

    A NumPy value gives the seed of the Python value that it equals.

    Examples
    --------
    >>> derive(0, "rna", np.int64(3)) == derive(0, "rna", 3)
    True
    >>> derive(0, "rna", 3) == derive(0, "rna", 4)
    False
    """
    return xxhash.xxh32_intdigest(repr(_plain(parts)).encode()) >> 1


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if type(value) is tuple:
        return tuple(map(_plain, value))
    if type(value) is list:
        return list(map(_plain, value))
    if type(value) is dict:
        return {_plain(key): _plain(item) for key, item in value.items()}
    return value
