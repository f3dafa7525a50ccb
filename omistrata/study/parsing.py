"""From YAML text to checked sections, with errors that a user can act on."""

from collections import Counter
from typing import Any

import pydantic
import yaml

from omistrata.errors import InputError, examples, suggest
from omistrata.methods import METHODS
from omistrata.storage import files
from omistrata.study.fields import Section


def read_yaml(uri: str) -> Any:
    """The content of a YAML file, with every value as text. A key that is there twice is an InputError."""
    try:
        return yaml.load(files.read(uri), _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{uri} is not valid YAML: {error}".replace('"<byte string>"', "the file")) from error


def validated(schema: Any, content: Any, place: str, folder: str = "") -> Any:
    """Check a section of a study, and word any faults for the user.

    Parameters
    ----------
    schema : type of Section
    content : Any
        The section's keys and values.
    place : str
        Where they came from, which starts each message.
    folder : str, optional
        Where relative paths start. By default, the working directory.

    Returns
    -------
    Section
        An instance of `schema`.

    Raises
    ------
    InputError
    """
    try:
        return schema.model_validate(content, context={"folder": folder})
    except pydantic.ValidationError as error:
        raise InputError("\n".join(f"{place}: {_sentence(fault)}" for fault in error.errors()[:6])) from None


def _sentence(fault: Any) -> str:
    where = ".".join(str(part) for part in fault["loc"] if part != "[key]") or "the top level"
    if fault["type"] == "extra_forbidden":
        schemas = [*Section.__subclasses__(), *METHODS.values()]
        hint = suggest(
            str(fault["loc"][-1]), {key for schema in schemas for key in schema.model_fields} - {fault["loc"][-1]}
        )
        return f"unknown key {where!r}. {hint if hint.startswith('Did') else 'The keys are in docs/study-file.md.'}"
    if fault["type"] == "missing":
        return f"the key {where!r} is required."
    if fault["type"] == "model_type":
        return f"{where} must be a set of `key: value` lines."
    sentence = f"{fault['msg'].removeprefix('Value error, ').rstrip('.')}."
    return f"{where}: {sentence}" if fault["loc"] else sentence


class _Loader(yaml.BaseLoader):
    """Every value is text until the schema says otherwise, so `no`, `007` and `1e3` keep their meaning."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key.value, str))
        if twice := [key for key, count in keys.items() if count > 1]:
            raise yaml.MarkedYAMLError(
                problem=f"the key {examples(twice)} is there twice", problem_mark=node.start_mark
            )
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if key.value == "classes" and isinstance(value, yaml.MappingNode):  # there, null leaves a class out
                mapping["classes"] = super().construct_mapping(value, deep)
        return {key: value for key, value in mapping.items() if value is not None}
