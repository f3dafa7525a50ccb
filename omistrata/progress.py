"""Progress bars on standard error, and the time each stage took."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.console import Console


class Progress:
    """Shows how a command is getting on, and times its stages.

    Parameters
    ----------
    quiet : bool
        Print nothing. Stages are still timed.

    Attributes
    ----------
    seconds : dict of str to float
        The wall time of each finished stage. Stages of one name add up. Time in which several ran is shared out.
    """

    def __init__(self, *, quiet: bool = True) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        self.seconds: dict[str, float] = {}

    def say(self, text: str) -> None:
        """Print a line on standard error."""
        self._console.print(text, soft_wrap=True)

    def record(self, name: str, seconds: float) -> None:
        """Note and show the time of a stage that has ended."""
        self.seconds[name] = self.seconds.get(name, 0.0) + seconds
        self.say(f"{name:<10} {seconds:6.1f} s")

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Show a bar while the block runs, and its time afterwards."""
        with self.overlapping({name: 1}) as stages:
            stages.start(name)
            yield
            stages.finish(name)

    @contextmanager
    def overlapping(self, steps: dict[str, int]) -> Iterator["OverlappingStages"]:
        """Show a bar for each stage while it is under way. `steps` has the number of steps of each."""
        columns = bars.TextColumn("{task.description:<10}"), bars.BarColumn(), bars.TimeElapsedColumn()
        display = bars.Progress(*columns, bars.TaskProgressColumn(), console=self._console, transient=True)
        with display if self._console.is_terminal and not self._console.quiet else nullcontext():
            yield OverlappingStages(self, display, steps)


class OverlappingStages:
    """Stages whose steps run side by side. Each moment is shared equally by the steps that run in it."""

    def __init__(self, progress: Progress, display: bars.Progress, steps: dict[str, int]) -> None:
        self._progress = progress
        self._display = display
        self._left = dict(steps)
        self._bars: dict[str, bars.TaskID] = {}
        self._running: Counter[str] = Counter()
        self._seconds = dict.fromkeys(steps, 0.0)
        self._since = time.perf_counter()

    def start(self, name: str) -> None:
        """One step of this stage begins."""
        self._share_time()
        self._running[name] += 1
        if name not in self._bars:
            self._bars[name] = self._display.add_task(name, total=self._left[name] if self._left[name] > 1 else None)

    def finish(self, name: str) -> None:
        """One step of this stage has ended."""
        self._share_time()
        self._running[name] -= 1
        self._left[name] -= 1
        self._display.advance(self._bars[name])
        if not self._left[name]:
            self._display.remove_task(self._bars[name])
            self._progress.record(name, self._seconds[name])

    def _share_time(self) -> None:
        if steps := self._running.total():
            now = time.perf_counter()
            for name, running in self._running.items():
                self._seconds[name] += (now - self._since) * running / steps
            self._since = now
