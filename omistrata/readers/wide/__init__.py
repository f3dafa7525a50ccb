"""What it takes to read a wide table, beside its layout and orientation."""
