"""Heavy libraries, imported when they are first used, so that a run loads only those that it needs."""

import threading
from importlib import import_module
from typing import Any

from omistrata.threads import renew_openmp_limit

# Jobs run on threads. PyTorch and scikit-learn import themselves in circles, and Python can then hand one thread
# a package that another is still setting up. So first uses take turns.
_importing = threading.RLock()


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name
        self._module: Any = None

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # doctest, pickle and inspect probe for these, which is no use of the module
            raise AttributeError(attribute)
        with _importing:
            self._module = self._module or import_module(self._name)
            found = getattr(self._module, attribute)
        renew_openmp_limit()
        return found


def lazy_import(name: str) -> Any:
    """A stand-in for a module, which imports it at the first use of an attribute, from any thread.

    Parameters
    ----------
    name : str
        The module's full name.

    Examples
    --------
    >>> colorsys = lazy_import("colorsys")
    >>> colorsys.rgb_to_hsv(0, 0, 0)
    (0.0, 0.0, 0)
    """
    return _LazyModule(name)
