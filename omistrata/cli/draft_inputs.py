"""Choose the omics and clinical tables of a first study, by their ids. No omics' values are kept."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from omistrata.cli.file_roles import FileRoles, omics_name
from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.join import join
from omistrata.errors import InputError
from omistrata.pipelines.training.views import FEWEST_TRAINING_PATIENTS
from omistrata.readers.clinical import read_clinical
from omistrata.readers.omics_file import open_omics
from omistrata.readers.options import MatrixOptions, TableOptions
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.study.cohorts import MOST_OMICS


@dataclass
class DraftClinical:
    """The clinical tables of a draft.

    Attributes
    ----------
    uris : list of str
    table : ClinicalTable or None
        Those, joined.
    faults : list of str
        Why others are left out.
    """

    uris: list[str] = field(default_factory=list)
    table: ClinicalTable | None = None
    faults: list[str] = field(default_factory=list)

    def n_shared(self, samples: list[str]) -> int:
        """The patients of `samples` that the table has."""
        return ids.overlap(self.table.possible_ids(), samples) if self.table else 0


@dataclass
class DraftOmics:
    """An omics of a draft.

    Attributes
    ----------
    name, uri : str
    samples : list of str
        Empty if it was not read.
    n_patients : int
        Those that the clinical table has too.
    fault : str
        Why `check` would refuse it.
    remark : str
        Why it is left out, though it may be used.
    """

    name: str
    uri: str
    samples: list[str] = field(default_factory=list)
    n_patients: int = 0
    fault: str = ""
    remark: str = ""

    @property
    def is_used(self) -> bool:
        """Whether it is switched on."""
        return not self.fault and not self.remark


def ids_only(samples: list[str]) -> InMemoryMatrix:
    """A matrix that stands in for an omics in a join."""
    return InMemoryMatrix(samples, ["any"], np.ones((1, len(samples)), np.float32))


def choose_clinical(roles: FileRoles) -> DraftClinical:
    """Join the tables that share ids. If that leaves several sets, take the one with most of the omics' samples."""
    sets: list[DraftClinical] = []
    faults = {}
    # A series matrix may have been meant only as omics, so it does not decide the rows.
    for uri in sorted(roles.clinical, key=lambda uri: (uri in roles.omics, "clinical" not in uri.rsplit("/", 1)[1])):
        for joined in [*sets, DraftClinical()]:
            try:
                joined.table = read_clinical([*joined.uris, uri], TableOptions())
            except InputError as error:
                faults[uri] = str(error)
                continue
            sets += [] if joined.uris else [joined]
            joined.uris.append(uri)
            break
    if not sets and (given := [uri for uri in roles.clinical if uri in roles.given and uri not in roles.omics]):
        raise InputError(faults[given[0]])
    samples = _some_samples(roles.omics) if len(sets) > 1 else []
    chosen = max(sets, key=lambda joined: joined.n_shared(samples), default=DraftClinical())
    in_sets = {uri: f"{uri} shares no ids with the other tables." for joined in sets for uri in joined.uris}
    chosen.faults = [fault for uri, fault in (faults | in_sets).items() if uri not in chosen.uris]
    return chosen


def _some_samples(omics: list[str]) -> list[str]:
    """Those of the first omics that can be read without a clinical table."""
    for uri in omics:
        with suppress(InputError):
            return open_omics(uri, MatrixOptions(), KnownIds()).read().samples
    return []


def choose_omics(roles: FileRoles, clinical: ClinicalTable | None) -> list[DraftOmics]:
    """Name every omics, and switch on those that can be used. Those come first.

    Of a cBioPortal study's forms of one assay, one is taken: the measured values before z-scores and segments, then
    the file with most patients, and sequencing before arrays.
    """
    hints = KnownIds(clinical.possible_ids() if clinical else ())
    drafts = {uri: DraftOmics(omics_name(uri), uri) for uri in roles.omics}
    has_main_assay = any(uri not in roles.profiles or roles.profiles[uri].kind != "other" for uri in drafts)
    assays: dict[tuple[str, str], list[DraftOmics]] = {}
    for uri, draft in drafts.items():
        if not (profile := roles.profiles.get(uri)):
            _read_ids(draft, clinical, hints)
        elif profile.kind == "other" and has_main_assay:
            draft.name, draft.remark = uri.rsplit("/", 1)[1].removeprefix("data_").split(".")[0], "seldom wanted"
        else:
            draft.name = profile.kind
            assays.setdefault((uri.rsplit("/", 1)[0], profile.kind), []).append(draft)
    for forms in assays.values():
        _choose_form(forms, roles, clinical, hints)
    ordered = sorted(drafts.values(), key=lambda draft: not draft.is_used)
    for draft in ordered[MOST_OMICS:]:
        draft.remark = draft.remark or f"a study has up to {MOST_OMICS} omics"
    seen: Counter[str] = Counter()
    for draft in ordered:
        seen[draft.name] += 1
        draft.name += f"_{seen[draft.name]}" if seen[draft.name] > 1 else ""
    return ordered


def _choose_form(forms: list[DraftOmics], roles: FileRoles, clinical: ClinicalTable | None, hints: KnownIds) -> None:
    for is_derived in (False, True):
        rivals = [form for form in forms if roles.profiles[form.uri].is_derived == is_derived]
        for form in rivals:
            _read_ids(form, clinical, hints)
        if usable := [form for form in rivals if form.is_used]:
            best = max(usable, key=lambda form: (form.n_patients, roles.profiles[form.uri].is_sequenced))
            for form in forms:
                form.remark = "" if form is best else f"another form of {best.name}"
            return


def _read_ids(draft: DraftOmics, clinical: ClinicalTable | None, hints: KnownIds) -> None:
    try:
        draft.samples = open_omics(draft.uri, MatrixOptions(), hints).read().samples
        draft.n_patients = len(join({draft.name: ids_only(draft.samples)}, clinical, "tumour").samples)
    except InputError as error:
        draft.fault = str(error)
        return
    if draft.n_patients < FEWEST_TRAINING_PATIENTS:
        draft.fault = f"{draft.name} has {draft.n_patients} of the patients, and needs {FEWEST_TRAINING_PATIENTS}."
