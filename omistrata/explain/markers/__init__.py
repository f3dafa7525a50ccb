"""Differential markers: each feature, in each group of patients against the rest."""
