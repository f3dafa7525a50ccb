"""The tables of the page, as text that is ready to show."""
