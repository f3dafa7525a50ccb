"""File readers, Parquet shards, the run folder and model bundles, all through fsspec."""
