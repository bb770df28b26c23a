"""Roles, grants, and what a statement needs."""
