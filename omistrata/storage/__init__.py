"""Files, Parquet shards, the cache, the run folder and the model format, all through fsspec."""
