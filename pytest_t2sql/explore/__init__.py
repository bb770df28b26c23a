"""Search an app for new failures, and a suite for its weak spots."""
