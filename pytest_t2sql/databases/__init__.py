"""One small interface to a database, and its engines."""
