"""The command line: its commands, what they print, and the first draft of a study."""

from omistrata.cli.commands import main

__all__ = ["main"]  # installed `omistrata` scripts call `omistrata.cli:main`
