"""A feature that a file lists several times."""

import numpy as np
import pytest

from omistrata import read_omics
from omistrata.pipelines.inference.inputs import align
from omistrata.pipelines.ingest import OmicsSource
from omistrata.readers.containers import read_array
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage.saved_model import SavedModel
from omistrata.study.inputs import OmicsEntry
from tests.conftest import ROOT


@pytest.mark.parametrize("dead", ["0,0,0", "NA,NA,NA", "-9.97,-9.97,-9.97"])
@pytest.mark.parametrize("rows", ["G1,{dead}\nG2,5,6,7\nG1,{live}", "G1,{live}\nG2,5,6,7\nG1,{dead}"])
def test_a_row_without_information_gives_way_wherever_it_is(tmp_path, monkeypatch, dead, rows):
    monkeypatch.setattr("omistrata.storage.shards.block_rows", lambda _: 1)
    (path := tmp_path / "x.csv").write_text("gene,a,b,c\n" + rows.format(dead=dead, live="-2,3,1"))
    found = read_omics(path)
    assert found.values.tolist() == [[-2, 3, 1], [5, 6, 7]] and "1 repeated" in found.notes[-1]
    assert OmicsSource.open(OmicsEntry(path=path), KnownIds()).shards(str(tmp_path)).block(0).tolist() == [[-2, 3, 1]]


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_gets_the_same_values_alone_and_in_any_order_of_rows(seed):
    random = np.random.default_rng(seed)
    values = random.choice([np.nan, 0, -1, 2, 3], (6, 30))
    features = random.choice(list("ABCDEFGH"), 30)
    batch = read_array("x", values, range(6), features).matrix()
    order = random.permutation(30)
    alone = read_array("x", values[:1, order], ["a"], features[order]).matrix()
    np.testing.assert_array_equal(
        alone.values[np.argsort(alone.features), 0], batch.values[np.argsort(batch.features), 0]
    )


def test_a_model_of_an_earlier_format_takes_the_first_row_as_it_was_trained_to():
    saved = SavedModel.open(str(min(ROOT.glob("tests/stored/2/run/tasks/*/model"))))
    reference = saved.reference(saved.omics[0])
    features = [*reference.features, reference.features[0]]
    stream = read_array("x", np.arange(1.0, len(features) + 1)[None], ["a"], features)
    assert align("x", stream, reference).values[0, 0] == 1
