"""Survival times and events, from the columns of a clinical table."""
