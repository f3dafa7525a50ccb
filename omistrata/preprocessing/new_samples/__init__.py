"""What a saved model needs to check, correct and impute new samples."""
