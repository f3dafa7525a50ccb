"""Progress bars on standard error, and the time each stage took."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.console import Console

Advance = Callable[[int], None]  # moves a bar on by so many steps


class Progress:
    """Shows how a command is getting on, and times its stages.

    Parameters
    ----------
    quiet : bool
        Print nothing. Stages are still timed.

    Attributes
    ----------
    seconds : dict of str to float
        The wall time of each finished stage. Stages of one name add up.
    """

    def __init__(self, *, quiet: bool = True) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        self.seconds: dict[str, float] = {}

    def say(self, text: str) -> None:
        """Print a line on standard error."""
        self._console.print(text, soft_wrap=True)

    @contextmanager
    def stage(self, name: str, steps: int | None = None) -> Iterator[Advance]:
        """Show a bar while the block runs, and its time afterwards.

        Parameters
        ----------
        name : str
        steps : int, optional
            The length of the bar, if it is known.

        Yields
        ------
        callable
            Moves the bar on by a number of steps.
        """
        start = time.perf_counter()
        columns = bars.TextColumn("{task.description:<10}"), bars.BarColumn(), bars.TimeElapsedColumn()
        bar = bars.Progress(*columns, bars.TaskProgressColumn(), console=self._console, transient=True)
        task = bar.add_task(name, total=steps)
        with bar if self._console.is_terminal and not self._console.quiet else nullcontext():
            yield lambda done: bar.advance(task, done)
        spent = time.perf_counter() - start
        self.seconds[name] = self.seconds.get(name, 0.0) + spent
        self.say(f"{name:<10} {spent:6.1f} s")
