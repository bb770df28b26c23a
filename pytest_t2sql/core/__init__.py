"""Frozen data, errors and SQL parsing that every other layer shares."""
