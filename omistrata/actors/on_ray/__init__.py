"""The Ray engine. Ray reads its settings when it is imported, so only `start` may be imported before connecting."""
