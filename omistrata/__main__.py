"""`python -m omistrata`, which is the same as the `omistrata` command."""

from omistrata.cli import main

main()
