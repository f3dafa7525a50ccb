"""The study file: what to read, what to predict, and how to validate it."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from omistrata.cohort.ids import Tissue
from omistrata.errors import suggest
from omistrata.evaluation.schemes import scheme_column
from omistrata.preprocessing.cohort_effects.aligner import Align
from omistrata.storage import files
from omistrata.study.cohorts import CohortEntry, OmicsEntries
from omistrata.study.compute import Basis, Resources
from omistrata.study.fields import Name, OneOrMany, OrJustPath, Path, Section
from omistrata.study.inputs import ClinicalEntry, OmicsEntry, unpack_mudata
from omistrata.study.parsing import read_yaml, validated
from omistrata.study.task import Task
from omistrata.study.validation import Validation


class Study(Section):
    """What to read, what to predict, and how to validate it: a study file, checked and with its defaults.

    Make one with `Study.read`. `run`, `check` and `ingest` also take the file's path, or its content as a dict.

    Parameters
    ----------
    omics : dict of str to OmicsEntry, path, data frame or AnnData; or MuData
        Up to 20, by name.
    clinical : ClinicalEntry, path or data frame, optional
        Required, except for clustering. By default, the `obs` of a MuData that is given as `omics`.
    cohorts : dict of str to CohortEntry
        Training and external cohorts, in place of `omics` and `clinical`.
    align : {"auto", "cohort", "sample", "none"}, optional
        How cohorts, and the batches of `validation.batch_column`, are brought to one scale. By default, cohorts are
        treated as under "auto", and batches are left alone.
    gene_ids : path, optional
        HGNC's table, through which symbols, former symbols, Ensembl and Entrez ids match.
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

    omics: OmicsEntries = {}
    clinical: Annotated[ClinicalEntry, OrJustPath] | None = None
    cohorts: dict[Name, CohortEntry] = {}
    align: Align | None = None
    gene_ids: Path | None = None
    tasks: Annotated[dict[Name, Task], Field(min_length=1)]
    samples: Tissue = "primary"
    validation: Validation = Validation()
    gene_sets: Annotated[list[Path], OneOrMany] = []
    explain: bool = True
    basis: Basis = Basis()
    resources: Resources = Resources()
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def training_cohorts(self) -> dict[str, CohortEntry]:
        """A study without `cohorts` has one, whose name is empty."""
        if not self.cohorts:
            return {"": CohortEntry(omics=self.omics, clinical=self.clinical)}
        return {name: entry for name, entry in self.cohorts.items() if entry.role == "train"}

    @property
    def external_cohorts(self) -> dict[str, CohortEntry]:
        """Those that are only scored."""
        return {name: entry for name, entry in self.cohorts.items() if entry.role == "external"}

    @property
    def all_cohorts(self) -> dict[str, CohortEntry]:
        """The training cohorts, and then the external ones."""
        return self.training_cohorts | self.external_cohorts

    @property
    def omics_entries(self) -> dict[str, OmicsEntry]:
        """Each omics, as the first training cohort that has it lists it."""
        entries: dict[str, OmicsEntry] = {}
        for cohort in self.training_cohorts.values():
            entries |= {name: entry for name, entry in cohort.omics.items() if name not in entries}
        return entries

    @property
    def omics_files(self) -> dict[str, OmicsEntry]:
        """Every cohort's omics, by their `file_key`."""
        cohorts = self.all_cohorts.items()
        return {self.file_key(cohort, name): one for cohort, entry in cohorts for name, one in entry.omics.items()}

    @staticmethod
    def file_key(cohort: str, omics: str) -> str:
        """The name of one cohort's omics, such as "duke/rna"; without `cohorts`, that of the omics."""
        return f"{cohort}/{omics}" if cohort else omics

    @property
    def clinical_columns(self) -> list[str]:
        """Every clinical column that the study names."""
        scheme = self.validation
        of_scheme = [scheme_column(scheme), scheme.group_column, scheme.batch_column]
        return [*filter(None, of_scheme), *(name for task in self.tasks.values() for name in task.clinical_columns)]

    @model_validator(mode="before")
    @classmethod
    def _from_mudata(cls, keys: Any) -> Any:
        return unpack_mudata(keys)

    @model_validator(mode="after")
    def _has_cohorts(self) -> Self:
        if self.cohorts and (self.omics or self.clinical):
            raise ValueError("with `cohorts`, give `omics` and `clinical` inside each cohort")
        if not self.cohorts and not self.omics:
            raise ValueError("the key 'omics' is required, or else 'cohorts'")
        if not self.training_cohorts:
            raise ValueError("every cohort is external; at least one must have `role: train`")
        if len({name.casefold() for name in self.cohorts}) < len(self.cohorts):
            raise ValueError("two cohort names differ only in letter case")
        trained = self.omics_entries
        for cohort, entry in self.all_cohorts.items():
            if entry.clinical is None and any(task.task_type.supervised for task in self.tasks.values()):
                raise ValueError(f"`clinical` is required{f' for {cohort!r}' * bool(cohort)}, except for clustering")
            for name, own in entry.omics.items():
                if name not in trained:
                    raise ValueError(
                        f"no training cohort has the omics {name!r} of {cohort!r}. {suggest(name, trained)}"
                    )
                if own.scaling != trained[name].scaling and (entry.role == "train" or own.scaling != "feature"):
                    raise ValueError(f"the cohorts must agree on the `scaling` of {name!r}")
        return self

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.validation.permutations and not any(task.task_type.supervised for task in self.tasks.values()):
            raise ValueError("`validation.permutations` does not apply: it is for tasks with an outcome")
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
            if name not in self.omics_entries:
                raise ValueError(f"a method names the omics {name!r}. {suggest(name, self.omics_entries)}")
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
