"""Chunks of features on their way from a file to its shards."""
