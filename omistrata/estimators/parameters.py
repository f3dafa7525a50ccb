"""An estimator's parameters: nested for grid search, and checked as the keys of a study are."""

import re
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from omistrata.errors import InputError, examples, suggest
from omistrata.methods.method import Method
from omistrata.readers.containers import InMemory
from omistrata.study.inputs import PREPARING_KEYS
from omistrata.study.parsing import validated
from omistrata.study.schema import Study
from omistrata.study.task import Task, as_method

NESTED = ("method", "omics_options")
STUDY_KEYS = {"methods": "method", "omics": "omics_options", "seed": "random_state", "validation.batch_column": "batch"}


class StudyParameters(BaseEstimator):
    """Parameters that stand for the keys of a study with one task and one method."""

    _task_type: ClassVar[str]
    _task_keys: ClassVar[dict[str, str]]  # the parameter behind each key of the task

    method: Any
    omics_options: Mapping[str, Any] | None
    gene_ids: Any
    batch: str | None
    align: Any
    same_case_mix: bool
    explain: bool
    random_state: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if `deep`, also each option of the method and of the omics, such as `method__latent`."""
        params = super().get_params(deep=False)
        if deep:
            with suppress(ValueError):  # `fit` says what is wrong with it
                params |= _flattened("method", as_method(self.method).model_dump(exclude={"method", "search"}))
            params |= _flattened("method", self.method) | _flattened("omics_options", self.omics_options)
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or options within them: `method__latent=16`, `omics_options__rna__scaling="sample"`.

        Returns
        -------
        self
        """
        nested = {name: value for name, value in params.items() if name.startswith(tuple(f"{key}__" for key in NESTED))}
        super().set_params(**{name: value for name, value in params.items() if name not in nested})
        before = self.get_params() if nested else {}
        for name, value in nested.items():
            if name not in before or not np.array_equal(before[name], value):  # a default stays unsaid
                parameter, *keys = name.split("__")
                setattr(self, parameter, _with_option(_as_options(parameter, getattr(self, parameter)), keys, value))
        return self

    @classmethod
    def _with_saved_options(cls, header: Mapping[str, Any], label: str) -> Self:
        """Unfitted, with the parameters of one method of a saved model. Older models keep only the method's name."""
        options, settings = header.get("options", {}), header["settings"]
        method = options.get("methods", {}).get(label, {"method": label})
        return cls().set_params(
            method=method if len(method) > 1 else method["method"],
            omics_options={name: own for name, own in options.get("omics", {}).items() if own} or None,
            gene_ids=options.get("gene_ids"),
            align=header.get("align"),
            random_state=options.get("seed", 0),
            **{name: settings[key] for key, name in cls._task_keys.items() if key in settings},
        )

    def _study(self, omics: list[str], outcome_columns: dict[str, str], samples: str) -> Study:
        """The study of these omics that the parameters state. It has only the omics that the method uses."""
        settings = {key: _plain(getattr(self, name)) for key, name in self._task_keys.items()}
        task = self._checked(Task, {"type": self._task_type, "methods": [self.method]} | outcome_columns | settings)
        wanted = task.methods[0].omics or omics
        if unknown := [name for name in wanted if name not in omics]:
            raise InputError(f"The method names the omics {examples(unknown)}. {suggest(unknown[0], omics)}")
        options = self._options_by_omics(omics)
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        self._check_switches()
        keys = {
            "omics": {name: options[name] | {"path": InMemory(place=name)} for name in omics if name in wanted},
            "clinical": InMemory(),
            "tasks": {self._task_type: task},
            "samples": samples,
            "gene_ids": self.gene_ids,
            "align": self.align or ("auto" if self.batch else None),
            "validation": {"batch_column": self.batch},
            "explain": self.explain,
            "seed": int(seed) if isinstance(seed, Integral) else seed,
        }
        return self._checked(Study, keys)

    def _check_switches(self) -> None:
        for name in ("same_case_mix", "explain"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise InputError(f"{type(self).__name__}: {name}: give True or False, and not {value!r}.")

    def _options_by_omics(self, omics: list[str]) -> dict[str, dict[str, Any]]:
        """Each omics' own options, over those that are given for all."""
        given, place = self.omics_options or {}, f"{type(self).__name__}: omics_options"
        if not isinstance(given, Mapping):
            raise InputError(f'{place}: give a dict, such as {{"rna": {{"transform": "cpm"}}}}.')
        own = {name: options for name, options in given.items() if isinstance(options, Mapping)}
        for_all = {key: value for key, value in given.items() if key not in own}
        if unknown := [name for name in own if name not in omics]:
            raise InputError(f"{place}: X has no omics {examples(unknown)}. {suggest(unknown[0], omics)}")
        if unknown := [key for options in (for_all, *own.values()) for key in options if key not in PREPARING_KEYS]:
            raise InputError(f"{place}: unknown key {examples(unknown)}. {suggest(unknown[0], PREPARING_KEYS)}")
        return {name: {key: _plain(one) for key, one in {**for_all, **own.get(name, {})}.items()} for name in omics}

    def _checked(self, schema: Any, keys: dict[str, Any]) -> Any:
        """As `validated`, with messages that name the parameters and not the keys."""
        place = type(self).__name__
        try:
            return validated(schema, keys, place)
        except InputError as error:
            message = str(error)
            for key, name in (STUDY_KEYS | self._task_keys).items():
                message = re.sub(
                    rf"^({place}: (?:unknown key ')?){key}\b", rf"\g<1>{name}", message, flags=re.MULTILINE
                )
            raise InputError(message) from None


def _plain(value: Any) -> Any:
    """NumPy's and pandas' values, as grids hold them, and tuples, as Python's numbers and lists."""
    return list(value) if isinstance(value, tuple) else value.tolist() if hasattr(value, "tolist") else value


def _as_options(parameter: str, value: Any) -> Mapping[str, Any]:
    if isinstance(value, Method):
        return {"method": value.method} | value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return value
    return {"method": value} if parameter == "method" else {}


def _flattened(name: str, value: Any) -> dict[str, Any]:
    """The options within a dict, at any depth, by their names for `set_params`."""
    flat: dict[str, Any] = {}
    for key, option in value.items() if isinstance(value, Mapping) else ():
        flat |= _flattened(f"{name}__{key}", option) if isinstance(option, Mapping) else {f"{name}__{key}": option}
    return flat


def _with_option(options: Mapping[str, Any], keys: list[str], value: Any) -> dict[str, Any]:
    """A copy, since the dict is the user's and may be shared by other estimators."""
    key, *deeper = keys
    within = options.get(key)
    return {
        **options,
        key: _with_option(within if isinstance(within, Mapping) else {}, deeper, value) if deeper else value,
    }
