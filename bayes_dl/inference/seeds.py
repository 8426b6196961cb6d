"""Random streams named by what they are for, so that no result depends on the order of the work."""

import hashlib
import secrets

import numpy as np

from bayes_dl.errors import InputError, is_whole


def resolve_seed(seed: int | None) -> int:
    """Return the given seed, or a fresh one that can be stored and used again."""
    if seed is None:
        return secrets.randbits(31)
    if not is_whole(seed) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    return int(seed)


def stream(seed: int, *labels: object) -> np.random.Generator:
    """Make the generator that belongs to this seed and these labels, and to nothing else."""
    digest = hashlib.sha256(ascii([str(label) for label in labels]).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])
