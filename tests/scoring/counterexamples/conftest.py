from contextlib import ExitStack, closing

import pytest

from pytest_t2sql.databases.opening import open_database


@pytest.fixture
def database_of(tmp_path):
    """Opens a SQLite script until the test ends."""
    with ExitStack() as stack:

        def open_(script):
            (tmp_path / "own.sql").write_text(script, "utf-8")
            return stack.enter_context(closing(open_database(tmp_path / "own.sql")))

        yield open_
