"""Bring samples from another cohort, batch or platform to the scale of the training samples. No label is read."""
