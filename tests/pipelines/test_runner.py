"""Equal work is done once."""

from omistrata.actors.engine import Job
from omistrata.actors.local import LocalEngine
from omistrata.pipelines.runner import Runner
from omistrata.storage.cache import Cache


def test_equal_jobs_run_once_and_later_come_from_the_cache(tmp_path):
    calls = []

    def square(number):
        calls.append(number)
        return number**2

    jobs = {name: Job(name, square, (number,)) for name, number in {"a": 2, "b": 3, "c": 2}.items()}
    for reused in (0, 2):
        runner = Runner(LocalEngine(), Cache(str(tmp_path)))
        assert runner.jobs("fit", jobs) == {"a": 4, "b": 9, "c": 4}
        assert sorted(calls) == [2, 3] and (runner.reused, runner.computed) == (reused, 2 - reused)
