"""Clusters of patients: by fused neighbour graphs for `auto`, and hierarchically for the published methods."""
