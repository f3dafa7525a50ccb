"""Kaplan-Meier curves, log-rank tests and Cox models of held-out patients."""
