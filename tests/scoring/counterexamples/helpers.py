import sqlite3
from contextlib import closing

from pytest_t2sql.core.settings import Compare
from pytest_t2sql.scoring.counterexamples.search import find_counterexample


def search(database, gold, other, *, options=None, seed=0, schema=None, **keys):
    options, schema = options or Compare(), schema or database.schema
    return find_counterexample(
        gold, other, database=database, schema=schema, options=options, seed=seed, **keys
    )


def in_plain_sqlite(script, *queries):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
        return [connection.execute(query).fetchall() for query in queries]
