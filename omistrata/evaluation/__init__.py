"""Splits, scores, intervals and tests of held-out predictions."""
