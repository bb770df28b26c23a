"""Calls to endpoints that may fail, and the only code that imports openai."""
