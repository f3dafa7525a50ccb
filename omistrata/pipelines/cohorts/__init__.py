"""Studies of several cohorts: their shared features, their pooled patients, and the scores of the external ones."""
