"""A finished run as Python's users want it: summed up in a notebook, and as a MuData."""
