"""Attributions, biomarkers and enrichment."""
