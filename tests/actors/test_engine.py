"""Jobs, and the in-process engine."""

import time

from omistrata.actors.engine import Job
from omistrata.actors.local import LocalEngine
from omistrata.models.hardware import Hardware
from omistrata.storage.serialisation import from_bytes


def test_results_keep_the_order_of_the_jobs():
    def slow_first(number):
        time.sleep(0.05 * (number == 0))
        return number

    steps = []
    results = LocalEngine(3).map([Job("a job", slow_first, (number,)) for number in range(5)], steps.append)
    assert list(map(from_bytes, results)) == [0, 1, 2, 3, 4] and sum(steps) == 5


def test_a_job_has_the_replicas_of_its_hardware():
    assert Job("a job", print, (3, Hardware(replicas=2))).replicas == 2
    assert Job("a job", print, (3,)).replicas == 1
