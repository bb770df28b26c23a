"""Variants that a model writes, and that exact checks and a second model call confirm."""
