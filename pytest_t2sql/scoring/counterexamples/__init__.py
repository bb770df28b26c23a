"""Search for a small database on which two queries give different results."""
