"""Search spaces, as data. Candidates are listed up front, so a search is repeatable."""
