"""The stored format is its tags and field names, whatever the code calls them."""

import json
from dataclasses import make_dataclass

import numpy as np
import pytest
import safetensors.numpy

from omistrata.models.fusion.pooling import Pool
from omistrata.preprocessing.projection import LinearProjection
from omistrata.storage import records
from omistrata.storage.records import stored
from omistrata.storage.serialisation import from_bytes, to_bytes

TAG = "test-record"


def forget():
    """Leave the registry as in a version of the code that does not declare `TAG`."""
    if kind := records.BY_TAG.pop(TAG, None):
        del records.BY_CLASS[kind.cls]


@pytest.fixture(autouse=True)
def registry():
    yield
    forget()


def declare(name, attributes, fields, module="somewhere", **renamed):
    cls = make_dataclass(name, attributes.split())
    cls.__module__ = module
    return stored(TAG, fields=fields, **renamed)(cls)


def file_of(structure, **arrays):
    """A file written by hand, so that it owes nothing to `to_bytes`."""
    return safetensors.numpy.save(arrays | {"structure": np.frombuffer(json.dumps(structure).encode(), np.uint8)})


def test_plain_values_come_back():
    value = {"text": np.array(["a", "é"]), "numbers": np.arange(6, dtype=np.float32).reshape(2, 3).T}
    value["others"] = [None, True, 1, -np.inf, ["x"], [], {"record": "a key, and no tag"}]

    restored = from_bytes(to_bytes(value))

    assert restored["others"] == value["others"]
    for name in ("text", "numbers"):
        np.testing.assert_array_equal(restored[name], value[name], strict=True)


def test_a_class_may_move_and_be_renamed_with_its_attributes():
    before = declare("Before", "slope offset", "slope offset", "old.place")
    data = to_bytes([before(slope=2.0, offset=before(slope=3.0, offset=None))])
    forget()
    after = declare("After", "intercept slope", "slope offset", "new.place", intercept="offset")

    assert from_bytes(data) == [after(slope=2.0, intercept=after(slope=3.0, intercept=None))]

    data = to_bytes(after(slope=4.0, intercept=5.0))
    forget()
    before = declare("Before", "slope offset", "slope offset")
    assert from_bytes(data) == before(slope=4.0, offset=5.0)


@pytest.mark.parametrize("attributes", ["slope offset added", "slope", "slope intercept"])
def test_attributes_must_be_the_declared_fields(attributes):
    with pytest.raises(TypeError, match="add a migration"):
        declare("Line", attributes, "slope offset")
    assert TAG not in records.BY_TAG


def test_a_tag_names_one_class():
    first = declare("First", "slope", "slope")
    with pytest.raises(TypeError, match="taken by First"):
        declare("Second", "slope", "slope")
    assert records.BY_TAG[TAG].cls is first


@pytest.mark.parametrize(
    ("tag", "fields"),
    [("unknown", {"slope": 1}), ("builtins.dict", {}), (TAG, {"slope": 1, "unknown": 2}), (TAG, {})],
)
def test_a_record_of_an_unknown_tag_or_with_other_fields_is_refused(tag, fields):
    line = declare("Line", "slope", "slope")
    assert from_bytes(file_of({"record": TAG, "fields": {"slope": 1}})) == line(1)
    with pytest.raises(ValueError, match="not a record"):
        from_bytes(file_of({"record": tag, "fields": fields}))


def test_a_cut_file_is_refused():
    with pytest.raises(ValueError, match="not a record"):
        from_bytes(to_bytes(np.arange(10))[:-3])


def test_version_1_records_are_migrated():
    projection = {"omics": "rna", "features": None, "weights": {"array": "weights"}, "in_frame": True}
    pool = {"omics": ["rna"], "weights": {"array": "weights"}, "intercept": {"array": "intercept"}, "cutoff": 0.25}
    structure = [{"record": "lens.Lens", "fields": projection}, {"record": "pooling.Pool", "fields": pool}]
    data = file_of(structure, weights=np.eye(2), intercept=np.zeros(3))

    projection, pool = from_bytes(data, version=1)

    assert type(projection) is LinearProjection
    assert projection.on_components is True
    np.testing.assert_array_equal(projection.weights, np.eye(2))
    assert type(pool) is Pool
    assert pool.thresholds.tolist() == [0.25] * 3
    assert pool.n_omics is None
    with pytest.raises(ValueError, match="not a record"):
        from_bytes(data)  # the names of version 1 mean nothing in later ones
