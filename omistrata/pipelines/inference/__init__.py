"""The one path from a saved model and new samples to predictions."""
