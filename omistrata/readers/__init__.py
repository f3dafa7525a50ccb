"""One file for each family of input formats."""
