"""Subtypes, survival risk groups and biomarkers from multi-omics cancer cohorts.

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "Study": "study.schema",
    "run": "pipelines.run",
    "ingest": "pipelines.ingest",
    "read_omics": "pipelines.ingest",
    "check": "pipelines.check",
    "simulate": "datasets.simulate",
    "load": "pipelines.results",
    "predict": "pipelines.predict",
    "evaluate": "pipelines.evaluate",
    "as_frame": "estimators.base",
    "OmicsClassifier": "estimators.base",
    "OmicsRegressor": "estimators.base",
    "OmicsSurvival": "estimators.base",
    "OmicsClusterer": "estimators.base",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'omistrata' has no attribute {name!r}")
    return getattr(import_module(f"omistrata.{_HOMES[name]}"), name)
