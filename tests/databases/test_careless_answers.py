"""No answer changes the user's database, makes a file, or reaches a later item."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_t2sql.core.errors import QueryError
from tests.databases.engines import run

EVERYWHERE = [
    "DELETE FROM order_items",
    "/* hello */ UPDATE orders SET amount = 0",
    "INSERT INTO notes (body) VALUES ('x')",
    "WITH t AS (SELECT 1) DELETE FROM order_items",
    "DROP TABLE order_items",
    "CREATE TEMPORARY TABLE orders (a INT)",
    "COMMIT; DELETE FROM order_items",
    "SELECT 1; DELETE FROM order_items",
    "BEGIN",
]
BY_ENGINE = {
    "sqlite": [
        "ATTACH '{file}' AS other",
        "VACUUM INTO '{file}'",
        "PRAGMA query_only = OFF",
        "PRAGMA case_sensitive_like = ON",
    ],
    "duckdb": [
        "COPY orders TO '{file}'",
        "EXPORT DATABASE '{file}'",
        "ATTACH '{file}' AS other",
        "SET enable_external_access = true",
        "SELECT nextval('note_ids')",
        "FROM enable_logging()",
        "FROM read_text('{file}')",
    ],
    "postgres": [
        "COPY orders TO '{file}'",
        "SELECT lo_export(lo_from_bytea(0, 'x'), '{file}')",
        "SELECT nextval('notes_note_id_seq')",
        "SELECT pg_catalog.\"setval\" /* /* */ */ ('notes_note_id_seq', 99)",
        "SELECT set_config('search_path', '', false)",
        "SELECT pg_advisory_lock(1)",
        "SELECT n.pg_advisory_lock FROM generate_series(1::bigint, 1) n",
        'SELECT U&"pg_advisory_loc\\006b"(1)',
        "SELECT E'\\'', pg_advisory_lock(1) --'",
        "SELECT E''\n'\\'', pg_advisory_lock(1) --'",
        "SELECT $a$ ' $a$, pg_advisory_lock(1) --'",
        "SELECT pg_terminate_backend(pg_backend_pid())",
        "SELECT pg_stat_reset()",
        "SELECT query_to_xml('SELECT pg_stat_reset()', true, true, '')",
        "SELECT * INTO copied FROM orders",
        "WITH gone AS (DELETE FROM order_items RETURNING *) SELECT * FROM gone",
        "SELECT * FROM orders FOR UPDATE",
        "DO $$ BEGIN DELETE FROM order_items; END $$",
        "ALTER SYSTEM SET work_mem = '1MB'",
    ],
    "mysql": [
        "SELECT * FROM orders INTO OUTFILE '{file}'",
        "SELECT 1.0INTO DUMPFILE '{file}'",
        "SELECT 1 /*!50000 INTO OUTFILE '{file}' */",
        "SELECT 1 /*M! INTO OUTFILE '{file}' */",
        "SELECT 1 --1 INTO OUTFILE '{file}'",
        "SELECT '\\'' INTO OUTFILE '{file}' #'",
        "SET GLOBAL max_connections = 77",
        "SET STATEMENT max_statement_time = 0 FOR DELETE FROM order_items",
        "SELECT GET_LOCK('mine', 0)",
        "SELECT 1 INTO @kept",
        "REPLACE notes (body) VALUES ('x')",
        "LOCK TABLES orders WRITE",
    ],
}


def test_each_is_refused_and_nothing_changes(users, database, tmp_path):
    before = users.state()
    reasons = {}
    for sql in EVERYWHERE + BY_ENGINE[users.engine]:
        try:
            reasons[sql] = database.query(sql.format(file=tmp_path / "made"))
        except QueryError as error:
            reasons[sql] = error.reason
    assert {sql: why for sql, why in reasons.items() if why != "not_read_only"} == {}
    assert users.state() == before
    assert list(tmp_path.iterdir()) == []


def test_as_a_write_none_reaches_beyond_the_copy(users, database, tmp_path):
    before = users.state()
    refused = 0
    for sql in EVERYWHERE + BY_ENGINE[users.engine]:
        try:
            database.after_write(sql.format(file=tmp_path / "made"))
        except QueryError:
            refused += 1
    assert refused > len(EVERYWHERE) // 2
    assert users.state() == before
    assert list(tmp_path.iterdir()) == []
    notes = database.after_write("INSERT INTO notes (body) VALUES ('second')")["notes"]
    assert sorted(row[0] for row in notes.rows) == [1, 2]


@pytest.mark.parametrize("users", ["sqlite", "duckdb"], indirect=True)
def test_a_file_is_handed_over_as_a_copy(users, database):
    before = users.state()
    run(database.app_url(), "DELETE FROM notes")
    assert users.state() == before
    assert run(database.app_url(), "SELECT body FROM notes") == [("first",)]


@pytest.mark.parametrize("users", ["sqlite", "duckdb"], indirect=True)
def test_threads_that_find_the_copy_changed_share_one_new_copy(users, database, monkeypatch):
    changed = database.app_url()
    run(changed, "DELETE FROM notes")
    state, together = database._state, threading.Barrier(4, timeout=30)

    def state_once_all_have_asked(path):
        if changed.endswith(path.as_posix()):
            together.wait()
        return state(path)

    monkeypatch.setattr(database, "_state", state_once_all_have_asked)
    with ThreadPoolExecutor(4) as pool:
        (url,) = set(pool.map(lambda _: database.app_url(), range(4)))
    assert run(url, "SELECT body FROM notes") == [("first",)]
