"""The stages of training. `rounds` gives their order; each returns new values and changes nothing it is given."""
