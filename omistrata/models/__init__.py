"""Learning algorithms, on arrays. Nothing here reads a file or knows about Ray."""
