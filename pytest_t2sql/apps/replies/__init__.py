"""Find the SQL, or the refusal, in what a model wrote."""

from pytest_t2sql.apps.replies.reader import read_reply

__all__ = ["read_reply"]
