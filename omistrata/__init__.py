"""Subtypes, survival risk groups and biomarkers from multi-omics cancer cohorts.

A study, from files to a report
    `Study`, `check`, `ingest`, `run`, and `load` for a finished run.
New patients
    `predict` and `evaluate`.
scikit-learn estimators
    `OmicsClassifier`, `OmicsRegressor`, `OmicsSurvival` and `OmicsClusterer`, with `as_frame` for their input.
Data
    `read_omics` and `simulate`.

Input that cannot be used raises `InputError`. The names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers, which do not run `__getattr__`
    from omistrata.datasets.simulate import simulate
    from omistrata.errors import InputError
    from omistrata.estimators import OmicsClassifier, OmicsClusterer, OmicsRegressor, OmicsSurvival, as_frame
    from omistrata.pipelines.check import check
    from omistrata.pipelines.evaluate import evaluate
    from omistrata.pipelines.ingest import ingest, read_omics
    from omistrata.pipelines.predict import predict
    from omistrata.pipelines.results import load
    from omistrata.pipelines.run import run
    from omistrata.study.schema import Study

__version__ = "0.2.0"

__all__ = [
    "InputError",
    "OmicsClassifier",
    "OmicsClusterer",
    "OmicsRegressor",
    "OmicsSurvival",
    "Study",
    "as_frame",
    "check",
    "evaluate",
    "ingest",
    "load",
    "predict",
    "read_omics",
    "run",
    "simulate",
]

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
    "as_frame": "estimators",
    "OmicsClassifier": "estimators",
    "OmicsRegressor": "estimators",
    "OmicsSurvival": "estimators",
    "OmicsClusterer": "estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'omistrata' has no attribute {name!r}")
    return getattr(import_module(f"omistrata.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
