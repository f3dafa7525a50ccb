"""What it takes to read a list of mutations or fusions, beside its columns."""
