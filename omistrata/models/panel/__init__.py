"""A small panel of features and a linear score on them: its selection, its size and its model."""
