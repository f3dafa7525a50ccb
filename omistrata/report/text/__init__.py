"""The longer prose of the page: its methods, their sources, and the meanings of its terms."""
