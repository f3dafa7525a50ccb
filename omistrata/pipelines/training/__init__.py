"""The stages that fit and validate every method, in the order that `rounds` gives."""
