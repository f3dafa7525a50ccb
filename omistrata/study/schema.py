"""The study file: what to read, what to predict, and how to validate it."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic
import yaml
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from omistrata.cohort.ids import Tissue
from omistrata.errors import InputError, examples, suggest
from omistrata.methods import METHODS
from omistrata.preprocessing.normalisation import Scaling, Transform
from omistrata.readers.options import MatrixOptions, TableOptions
from omistrata.storage import files
from omistrata.study.fields import Name, OneOrMany, OrJustPath, Path, Section
from omistrata.study.task import Task


class OmicsEntry(MatrixOptions, Section):
    path: Path
    sequenced: Path | None = None
    transform: Transform = "auto"
    scaling: Scaling = "feature"
    lengths: Path | None = None  # feature and length, for TPM
    genes: Path | None = None  # feature and gene symbol, for enrichment

    @model_validator(mode="after")
    def _tpm_has_lengths(self) -> Self:
        if self.transform == "tpm" and not self.lengths:
            raise ValueError("TPM needs gene lengths: set `lengths` to a table of feature and length, or use cpm")
        if self.lengths and self.transform not in ("auto", "tpm"):
            raise ValueError("`lengths` is only for `transform: tpm`")
        return self


class ClinicalEntry(TableOptions, Section):
    path: Annotated[list[Path], OneOrMany, Field(min_length=1)]
    id_column: str | None = None


class Validation(Section):
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    fold_column: str | None = None
    site_column: str | None = None  # leave one site out
    split_column: str | None = None  # train or test
    test_fraction: Annotated[float, Field(ge=0.05, le=0.5)] | None = None
    group_column: str | None = None
    batch_column: str | None = None
    permutations: Annotated[int, Field(ge=0, le=100_000)] = 0

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        schemes = [key for key in ("fold_column", "site_column", "split_column", "test_fraction") if getattr(self, key)]
        if len(schemes := schemes + ["folds"] * (self.folds != 5)) > 1:
            raise ValueError(f"choose one of {examples(schemes)}")
        if self.repeats > 1 and schemes and schemes != ["folds"]:
            raise ValueError(f"`repeats` needs folds that omistrata draws, and not {schemes[0]!r}")
        return self


class Basis(Section):
    exact_up_to: PositiveInt = 3500  # patients
    rank: Annotated[int, Field(ge=8, le=4096)] = 512


class Resources(Section):
    """What one Ray worker takes. Only `replicas` and `mixed_precision` change results, and a run's identity."""

    workers: PositiveInt | None = None
    cpus: PositiveFloat = 1
    gpus: NonNegativeFloat | None = None  # by default, one where there are any
    replicas: PositiveInt = 1
    mixed_precision: bool = False
    autoscaling: bool = False

    @field_validator("gpus", "cpus")
    @classmethod
    def _whole_above_one(cls, amount: float | None) -> float | None:
        if amount and amount > 1 and amount % 1:
            raise ValueError("an amount above 1 must be a whole number")
        return amount


class Study(Section):
    omics: Annotated[dict[Name, Annotated[OmicsEntry, OrJustPath]], Field(min_length=1, max_length=20)]
    clinical: Annotated[ClinicalEntry, OrJustPath] | None = None
    tasks: Annotated[dict[Name, Task], Field(min_length=1)]
    samples: Tissue = "primary"
    validation: Validation = Validation()
    gene_sets: Annotated[list[Path], OneOrMany] = []
    explain: bool = True
    basis: Basis = Basis()
    resources: Resources = Resources()
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _refers_to_itself(self) -> Self:
        if self.clinical is None and any(task.task_type.supervised for task in self.tasks.values()):
            raise ValueError("`clinical` is required, except for clustering")
        if len({name.casefold() for name in self.tasks}) < len(self.tasks):
            raise ValueError("two task names differ only in letter case")
        if len({uri.rsplit("/", 1)[-1] for uri in set(self.gene_sets)}) < len(set(self.gene_sets)):
            raise ValueError("two `gene_sets` files have one name, by which the tables tell them apart; rename one")
        if self.gene_sets and not self.explain:
            raise ValueError("`gene_sets` needs biomarkers; remove `explain: false`")
        for name in (name for task in self.tasks.values() for method in task.methods for name in method.omics or ()):
            if name not in self.omics:
                raise ValueError(f"a method names the omics {name!r}. {suggest(name, self.omics)}")
        return self

    @classmethod
    def read(cls, source: "files.Location | Mapping[str, Any] | Study") -> "Study":
        """From a YAML file, or from its content as a dict, whose paths start at the working directory."""
        if isinstance(source, Study):
            return source
        if isinstance(source, Mapping):
            return validated(cls, source, "the study")
        uri = files.absolute(source)
        try:
            content = yaml.load(files.read(uri), _Loader)
        except yaml.YAMLError as error:
            raise InputError(f"{uri} is not valid YAML: {error}".replace('"<byte string>"', "the file")) from error
        return validated(cls, content, uri, files.parent(uri))


def validated(schema: Any, content: Any, place: str, folder: str = "") -> Any:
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
    return f"{where}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."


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
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}
