"""The suite file: its format, its errors and its importers."""
