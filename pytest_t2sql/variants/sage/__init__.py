"""SAGE: the same case with a reworded question or reworded column notes."""
