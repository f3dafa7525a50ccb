"""Seeds that depend on what is being fitted, never on where or in which order."""

import xxhash


def derive(*parts: object) -> int:
    """A 31-bit seed from plain values, such as (seed, fold, omics, candidate)."""
    return xxhash.xxh32_intdigest(repr(parts).encode()) >> 1
