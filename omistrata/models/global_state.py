"""A turn at the process-wide state that some libraries use."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import numpy as np

_turn = threading.Lock()


@contextmanager
def seeded_and_silent(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, swallow printing and warnings, and put all back afterwards."""
    with _turn, redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)
