"""From the deferred values that the stages describe to results: keys, the cache, passes, and the runner."""
