"""Progress bars on standard error, and the time each stage took."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.console import Console

Advance = Callable[[int], None]


class Progress:
    def __init__(self, *, quiet: bool = True) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        self.seconds: dict[str, float] = {}

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    @contextmanager
    def stage(self, name: str, steps: int | None = None) -> Iterator[Advance]:
        """Show a bar while the block runs. Yields the function that moves it on."""
        start = time.perf_counter()
        columns = bars.TextColumn("{task.description:<10}"), bars.BarColumn(), bars.TimeElapsedColumn()
        bar = bars.Progress(*columns, bars.TaskProgressColumn(), console=self._console, transient=True)
        task = bar.add_task(name, total=steps)
        with bar if self._console.is_terminal and not self._console.quiet else nullcontext():
            yield lambda done: bar.advance(task, done)
        spent = time.perf_counter() - start
        self.seconds[name] = self.seconds.get(name, 0.0) + spent
        self.say(f"{name:<10} {spent:6.1f} s")
