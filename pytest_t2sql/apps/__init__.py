"""The kinds of app, reading their replies, and the answer cache."""
