"""TQA: the same case under less natural names."""
