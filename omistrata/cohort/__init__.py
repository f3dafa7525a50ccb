"""Samples, their ids and clinical values, and the join of omics by patient."""
