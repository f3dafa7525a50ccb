"""The study file: what to read, what to predict, and how to validate it."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from omistrata.cohort.ids import Tissue
from omistrata.errors import suggest
from omistrata.storage import files
from omistrata.study.compute import Basis, Resources
from omistrata.study.fields import Name, OneOrMany, OrJustPath, Path, Section
from omistrata.study.inputs import ClinicalEntry, OmicsEntry
from omistrata.study.parsing import read_yaml, validated
from omistrata.study.task import Task
from omistrata.study.validation import Validation

MOST_OMICS = 20


class Study(Section):
    """What to read, what to predict, and how to validate it: a study file, checked and with its defaults.

    Make one with `Study.read`. `run`, `check` and `ingest` also take the file's path, or its content as a dict.

    Parameters
    ----------
    omics : dict of str to OmicsEntry or path
        Up to 20, by name.
    clinical : ClinicalEntry or path, optional
        Required, except for clustering.
    tasks : dict of str to Task
        By name.
    samples : {"primary", "tumour", "all"}, default "primary"
        "tumour" also takes a recurrence or metastasis where a patient has no primary. "all" keeps every tissue,
        normal too, as a sample of its own.
    validation : Validation
        By default, five folds.
    gene_sets : list of path
        GMT files, for enrichment.
    explain : bool, default True
        Whether to find biomarkers.
    basis : Basis
        The size of the sample-space PCA.
    resources : Resources
        What one Ray worker takes.
    seed : int, default 0
        Every random choice derives from it.

    Examples
    --------
    >>> study = Study.read(
    ...     {
    ...         "omics": {"rna": "rna.tsv"},
    ...         "clinical": "clinical.tsv",
    ...         "tasks": {"subtype": {"type": "classification", "target": "pam50"}},
    ...     }
    ... )
    >>> study.validation.folds, study.tasks["subtype"].methods[0].label
    (5, 'auto')
    """

    omics: Annotated[dict[Name, Annotated[OmicsEntry, OrJustPath]], Field(min_length=1, max_length=MOST_OMICS)]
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
    def _sections_agree(self) -> Self:
        if self.clinical is None and any(task.task_type.supervised for task in self.tasks.values()):
            raise ValueError("`clinical` is required, except for clustering")
        for key in ("permutations", "batch_column"):
            if getattr(self.validation, key) and not any(task.task_type.supervised for task in self.tasks.values()):
                raise ValueError(f"`validation.{key}` does not apply: it is for tasks with an outcome")
        if len({name.casefold() for name in self.tasks}) < len(self.tasks):
            raise ValueError("two task names differ only in letter case")
        if len({uri.rsplit("/", 1)[-1] for uri in set(self.gene_sets)}) < len(set(self.gene_sets)):
            raise ValueError("two `gene_sets` files have one name, by which the tables tell them apart; rename one")
        methods = [method for task in self.tasks.values() for method in task.methods]
        if self.resources.replicas > 1 and all(getattr(method, "solver", None) != "dense" for method in methods):
            raise ValueError("`resources.replicas` does not apply: it is for methods with `solver: dense`")
        if self.gene_sets and not self.explain:
            raise ValueError("`gene_sets` needs biomarkers; remove `explain: false`")
        for name in [name for method in methods for name in method.omics or ()]:
            if name not in self.omics:
                raise ValueError(f"a method names the omics {name!r}. {suggest(name, self.omics)}")
        return self

    @classmethod
    def read(cls, source: "files.Location | Mapping[str, Any] | Study") -> "Study":
        """Read and check a study. None of the files that it names is opened.

        Parameters
        ----------
        source : path, URI, dict or Study
            A YAML file, whose paths start at its folder; or its content, whose paths start at the working directory.

        Returns
        -------
        Study

        Raises
        ------
        InputError
            With a sentence for each key that is wrong.
        """
        if isinstance(source, Study):
            return source
        if isinstance(source, Mapping):
            return validated(cls, source, "the study")
        uri = files.absolute(source)
        return validated(cls, read_yaml(uri), uri, files.parent(uri))
