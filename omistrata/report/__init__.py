"""The report page and its figures, drawn only from a run's saved tables."""
