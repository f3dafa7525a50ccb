"""Ranges in a study file, and draws from a space."""

from collections import Counter

import numpy as np
import pytest
import yaml

from omistrata import InputError, Study
from omistrata.tune_spaces.heads import GBDT_RANGES, GbdtSpace, SvmSpace
from omistrata.tune_spaces.ranges import Range
from omistrata.tune_spaces.tensor import FactorsSpace

STUDY = """
omics: {rna: rna.tsv}
clinical: clinical.tsv
tasks:
  task: {type: classification, target: y, methods: [%s]}
"""


@pytest.fixture
def read(tmp_path):
    def read(method):
        (tmp_path / "study.yaml").write_text(STUDY % method)
        return Study.read(tmp_path / "study.yaml")

    return read


def gbdt_space(study):
    return study.tasks["task"].methods[0].search.gbdt


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("learning_rate: {low: 0.3, high: 0.1}", r"learning_rate: `low` must be below `high`"),
        ("learning_rate: {low: 0, high: 0.1}", r"learning_rate\.low: .* greater than 0"),
        ("learning_rate: {low: 0.1, high: inf}", r"learning_rate\.high: .* finite"),
        ("learning_rate: {low: 0.1}", "a range has `low`, `high` and perhaps `log`"),
        ("learning_rate: {low: 0.1, high: 0.2, step: 0.1}", "a range has `low`, `high` and perhaps `log`"),
        ("learning_rate: {low: 0.1, high: 0.2, log: often}", r"learning_rate\.log: .* boolean"),
        ("max_depth: {low: 2, high: 13}", r"max_depth\.high: .* less than or equal to 12"),
        ("max_depth: {low: 1.5, high: 4}", r"max_depth\.low: .* integer"),
        ("max_depth: [2, 13]", r"max_depth\.1: .* less than or equal to 12"),
        ("extra_trees: {low: 0, high: 1}", "extra_trees: this setting takes a list of values, and no range"),
    ],
)
def test_a_fault_gets_one_message_that_names_its_key(read, setting, message):
    with pytest.raises(InputError, match=message) as raised:
        read(f"{{method: caem-gbdt, search: {{gbdt: {{{setting}}}}}}}")
    assert len(str(raised.value).splitlines()) == 1


def test_only_a_logarithmic_range_must_be_above_zero():
    assert FactorsSpace(penalty={"low": 0, "high": 1}).has_range
    with pytest.raises(ValueError, match="with `log`, `low` must be above 0"):
        FactorsSpace(penalty={"low": 0, "high": 1, "log": True})


def test_the_setting_decides_whether_a_range_is_of_whole_numbers(read):
    ends = "{low: 1, high: 4}"
    space = gbdt_space(read(f"{{method: caem-gbdt, search: {{gbdt: {{breadth: {ends}, max_depth: {ends}}}}}}}"))
    assert space.max_depth.is_whole and not space.breadth.is_whole


@pytest.mark.parametrize("method", ["caem-gbdt", "ae-tensor, head: gbdt", "stacking, members: [knn, gbdt]"])
def test_a_large_budget_widens_only_the_settings_that_were_not_given(read, method):
    given = "search: {gbdt: {learning_rate: 0.1, breadth: {low: 1, high: 2}}}"
    small, large = (read(f"{{method: {method}, trials: {trials}, {given}}}") for trials in (16, 17))
    assert gbdt_space(small).max_depth == [3, 2]
    assert gbdt_space(large).max_depth == GBDT_RANGES["max_depth"]
    assert gbdt_space(large).learning_rate == [0.1]
    assert gbdt_space(large).breadth == Range(low=1, high=2)


@pytest.mark.parametrize(
    "options", ["trials: 40", "trials: 40, head: svm", "search: {gbdt: {breadth: {low: 1, high: 3}}}"]
)
def test_a_dumped_study_reads_back_with_its_ranges(read, options, tmp_path):
    study = read(f"{{method: caem-gbdt, {options}}}")
    (tmp_path / "dumped.yaml").write_text(yaml.safe_dump(study.model_dump(mode="json")))
    assert Study.read(tmp_path / "dumped.yaml").model_dump_json() == study.model_dump_json()


def test_the_published_setting_comes_first_or_the_nearest_in_range():
    assert GbdtSpace().widened().draw(4)[0] == GbdtSpace().draw(4)[0]
    assert SvmSpace(C={"low": 0.1, "high": 2}).draw(4)[0] == {"C": 2}
    assert [one["rank"] for one in FactorsSpace(rank={"low": 4, "high": 6}, penalty=0).draw(9)] == [5, 4, 6]


def test_a_few_draws_cover_a_logarithmic_range():
    drawn = SvmSpace(C={"low": 1e-3, "high": 1e3, "log": True}).draw(7)[1:]
    assert sorted(np.floor(np.log10([one["C"] for one in drawn]))) == [-3, -2, -1, 0, 1, 2]


def test_the_ends_of_a_whole_range_are_as_likely_as_its_middle():
    shares = (np.arange(30) + 0.5) / 30
    assert Counter(map(Range(low=1, high=3).quantile, shares.tolist())) == {1: 10, 2: 10, 3: 10}
