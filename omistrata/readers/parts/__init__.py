"""Omics files cut into parts, which are parsed apart from each other."""
