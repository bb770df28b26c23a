"""JQE: the same case with one more join."""
