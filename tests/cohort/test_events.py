"""An event column is read only where it cannot mean the opposite."""

import pytest

from omistrata.cohort.survival.events import event_values
from omistrata.errors import InputError


@pytest.mark.parametrize(
    ("column", "values", "given"),
    [
        ("event", ["0", "1"], None),
        ("alive_or_dead", ["Alive", "Dead"], None),
        ("DFS_STATUS", ["0:DiseaseFree", "1:Recurred/Progressed"], None),
        ("censored", ["Yes", "No"], ["no"]),
    ],
)
def test_the_event_is_found(column, values, given):
    assert event_values(column, values, given, "table") == values[1:]


@pytest.mark.parametrize(
    ("column", "values"), [("censored", ["0", "1"]), ("status", ["1", "2"]), ("status", ["0", "-1"])]
)
def test_a_doubtful_column_is_refused(column, values):
    with pytest.raises(InputError, match="Set `event_value`"):
        event_values(column, values, None, "table")
