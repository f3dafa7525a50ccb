"""The further stages of methods that have encoders: fitting those, and searching the heads on their codes."""
