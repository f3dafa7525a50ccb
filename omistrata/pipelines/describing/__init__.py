"""Say what the clusters, classes or risk groups of a task are."""
