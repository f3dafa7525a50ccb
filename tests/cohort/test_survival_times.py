"""Survival columns that would give a wrong answer are refused, and ordinary ones are not."""

import numpy as np
import pandas as pd
import pytest
import yaml

import omistrata
from omistrata import InputError
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.survival.dates import days_since
from omistrata.readers.clinical import frame_as_clinical
from tests.conftest import SHARED, cli, needs_shared

PATIENTS = pd.Index([f"P{n:02}" for n in range(40)], name="sample")
DEAD, DAYS = np.arange(40) % 2 == 0, 100.0 + 37 * np.arange(40)
DATES = pd.Timestamp("2012-01-01") + pd.to_timedelta(DAYS, "D")
GDC = {
    "vital_status": np.where(DEAD, "Dead", "Alive"),
    "days_to_death": np.where(DEAD, DAYS, np.nan),
    "days_to_last_follow_up": np.where(DEAD, DAYS - 50, DAYS),
}
BOTH = ["days_to_death", "days_to_last_follow_up"]


def write(folder, columns):
    rna = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 40)), list("ABCDE"), PATIENTS)
    rna.rename_axis("gene").to_csv(folder / "rna.csv")
    pd.DataFrame(columns, PATIENTS).to_csv(folder / "clinical.csv")
    return folder / "rna.csv", folder / "clinical.csv"


def check(folder, columns, time=BOTH, event="vital_status", **keys):
    rna, clinical = write(folder, columns)
    task = {"type": "survival", "time": time, "event": event} | keys
    return omistrata.check({"omics": {"rna": rna}, "clinical": clinical, "tasks": {"t": task}})


@pytest.mark.parametrize(
    "dates",
    [
        *(DATES.strftime(form) for form in ("%Y%m%d", "%Y%m", "%Y", "%d%m%Y", "%Y-%m-%d", "%d/%m/%Y")),
        DAYS + 40909,
        DAYS * 86400 + 1325376000,
    ],
)
def test_dates_are_no_durations(tmp_path, dates):
    with pytest.raises(InputError, match="holds dates"):
        check(tmp_path, GDC | {"last": dates}, "last")


@pytest.mark.parametrize("time", [DAYS, DAYS / 30.4, DAYS * 24, np.where(np.arange(40) < 3, DAYS, 2000), DAYS + 20000])
def test_durations_pass_and_their_range_is_shown(tmp_path, time):
    notes = check(tmp_path, GDC | {"last": time}, "last")["tasks"]["t"]["notes"]
    assert f"from {time.min():g} to {time.max():g}" in notes[1]


def durations(start, end):
    table = frame_as_clinical(pd.DataFrame({"start": start, "end": end}))
    return days_since("start", ["end"], Cohort(list(PATIENTS[: len(start)]), table, {}))["end"].to_numpy()


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m%d.0", "%Y-%m-%dT08:30:00-05:00", "%Y-%m-%d %H:%M:%S", "%Y-%b-%d"),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%-m/%-d/%y", "%d/%m/%y", "%-m/%-d/%Y 0:00", "%-d%m%Y", "%m%d%Y"),
        *("%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%B %-d, %Y", "%dth %B %Y"),
    ],
)
def test_dates_in_the_usual_spellings_give_durations(form):
    ends = DATES + pd.to_timedelta(DAYS, "D")
    assert durations(DATES.strftime(form), ends.strftime(form)) == pytest.approx(DAYS)


def test_excel_s_day_counts_give_durations():
    assert durations([40909, 41000.5], [40919, np.nan]) == pytest.approx([10, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        (["03/04/2015", "05/06/2015"], "the day or the month could come first"),
        (["13/04/2015", "05/16/2015"], "not spelt like the others"),
        (["2015-02-30", "2015-03-01"], "'P00': '2015-02-30' is not a whole date"),
        (["2015-03-01", "2015"], "'P01': '2015' is not a whole date"),
        (["2015-03-01", "42100"], "'42100' is not a whole date"),
    ],
)
def test_unclear_dates_are_refused_with_the_cause(ends, message):
    with pytest.raises(InputError, match=message):
        durations(["01/02/2012", "02/02/2012"], ends)


def test_survival_from_dates_in_a_chosen_unit(tmp_path):
    ends = DATES.strftime("%Y-%m-%d")
    columns = {"diagnosed": "2012-01-01", "death_date": np.where(DEAD, ends, ""), "last_contact": ends}
    found = check(tmp_path, GDC | columns, ["death_date", "last_contact"], start="diagnosed", time_unit="weeks")
    assert f"from {DAYS.min() / 7:g} to {DAYS.max() / 7:g} weeks" in found["tasks"]["t"]["notes"][1]


@needs_shared
def test_a_reported_table_of_dates():
    study = omistrata.Study.read(SHARED / "formats/reported/survival_dates_yyyymmdd/study.yaml")
    with pytest.raises(InputError, match="as `start`"):
        omistrata.check(study)
    study = study.model_dump(exclude_defaults=True)
    study["tasks"]["t"]["start"] = "date_of_diagnosis"
    task = omistrata.check(study)["tasks"]["t"]
    assert task["events"] == 20 and "a median of 847.5" in task["notes"][1]


@pytest.mark.parametrize("timed", [0, 3])
def test_censored_patients_without_times_stop_the_study(tmp_path, timed):
    with pytest.raises(InputError, match="of the 20 censored patients lack a time"):
        check(tmp_path, GDC | {"days_to_last_follow_up": np.where(np.arange(40) < 2 * timed, DAYS, np.nan)})


def test_times_that_are_missing_evenly_pass(tmp_path):
    found = check(tmp_path, GDC | {"days": np.where(np.arange(40) < 24, DAYS, np.nan)}, "days")
    assert found["patients"] == 24


def test_contradictions_and_a_negative_time_are_named_and_left_out(tmp_path):
    columns = {name: values.copy() for name, values in GDC.items()}
    columns["days_to_death"][:2] = np.nan, 900
    columns["days_to_last_follow_up"][3] = -2
    found = check(tmp_path, columns)
    assert found["patients"] == 37 and all(name in " ".join(found["notes"]) for name in ("P00", "P01", "P03"))


def test_a_death_from_another_cause_is_censored_on_its_day(tmp_path):
    found = check(tmp_path, GDC | {"DSS": (np.arange(40) % 4 == 0).astype(int)}, event="DSS")
    assert (found["patients"], found["tasks"]["t"]["events"]) == (40, 10)


def test_a_time_and_an_event_must_be_of_one_endpoint(tmp_path):
    columns = {"OS.time": DAYS, "OS": DEAD, "DSS": DEAD, "PFI.time": DAYS / 2, "PFI": ~DEAD}
    with pytest.raises(InputError, match="`event: PFI`"):
        check(tmp_path, columns, "PFI.time", "OS")
    assert check(tmp_path, columns, "OS.time", "DSS")["patients"] == 40


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"OS_STATUS": DEAD, "DFS_STATUS": ~DEAD, "DFS_MONTHS": DAYS}, [("DFS_MONTHS", "DFS_STATUS")]),
        ({"OS_MONTHS": DAYS, "PFS_STATUS": DEAD}, []),
        (GDC | {"days_to_last_follow_up": np.nan}, []),
        (GDC, [(BOTH, "vital_status")]),
    ],
)
def test_init_drafts_only_survival_that_can_run(tmp_path, columns, expected):
    assert cli("init", *write(tmp_path, columns), cwd=tmp_path).returncode == 0
    tasks = yaml.safe_load((tmp_path / "study.yaml").read_text())["tasks"].values()
    assert [(task["time"], task["event"]) for task in tasks if task["type"] == "survival"] == expected
