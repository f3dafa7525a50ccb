"""The figures, each drawn by matplotlib from a saved table."""
