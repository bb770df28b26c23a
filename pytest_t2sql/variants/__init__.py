"""Turning a case into its family of items."""
