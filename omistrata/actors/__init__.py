"""Where work executes: in this process, or on Ray."""
