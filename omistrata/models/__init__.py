"""The mathematics. Nothing here reads a file or knows about Ray."""
