"""The command line: its commands, what they print, and the first draft of a study."""
