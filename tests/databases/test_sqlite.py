import subprocess
import sys
import tempfile

import pytest

from pytest_t2sql.core.errors import FileError, QueryError
from pytest_t2sql.core.renames import Renames
from tests.databases.engines import run
from tests.support import SHOP


@pytest.fixture
def script(tmp_path, opened):
    def load(text, limits=None):
        (tmp_path / "db.sql").write_text(text, "utf-8")
        return opened(tmp_path / "db.sql", limits)

    return load


def test_text_that_is_not_utf8_stays_distinct(shop):
    ((a, b),) = shop.query("SELECT CAST(x'ff' AS TEXT), CAST(x'fe' AS TEXT)").rows
    assert isinstance(a, str)
    assert a != b


def test_json_each_works(shop):
    assert shop.query("SELECT value FROM json_each('[1, 2]')").rows == [(1,), (2,)]


def test_a_row_of_many_giant_values_ends_at_the_limit(script):
    database = script("CREATE TABLE t (a);", {"result_mb": 16})
    values = ", ".join(f"hex(zeroblob({7_000_000 + n}))" for n in range(1500))
    with pytest.raises(QueryError, match="memory") as caught:
        database.query(f"SELECT {values}")
    assert caught.value.reason == "too_large"


def test_a_file_in_wal_mode_gets_no_neighbours(tmp_path, opened):
    path = tmp_path / "my #1.db"
    run(f"sqlite:///{path}", "PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS a;")
    assert opened(path).query("SELECT a FROM t").rows == [(1,)]
    assert list(tmp_path.iterdir()) == [path]


def test_a_trigger_follows_a_rename(script):
    database = script("""
        CREATE TABLE t (a); CREATE TABLE log (a);
        CREATE TRIGGER logs AFTER INSERT ON t BEGIN INSERT INTO log VALUES (NEW.a); END;
    """)
    copy = database.renamed(Renames({"t": "log", "log": "T"}, {("t", "a"): "b"}))
    assert copy.after_write("INSERT INTO log (b) VALUES (1)")["T"].rows == [(1,)]


def test_a_broken_script_is_reported_with_its_line(script):
    with pytest.raises(FileError, match=r"db\.sql:3: .*no such table"):
        script("CREATE TABLE t (a); -- one; two\n\nINSERT INTO u VALUES (';');")


def test_a_killed_runs_folder_is_cleared_and_a_live_ones_is_not(tmp_path, monkeypatch, opened):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    code = (
        "import sys, tempfile; from pytest_t2sql.databases.opening import open_database;"
        "tempfile.tempdir = sys.argv[1]; d = open_database(sys.argv[2]); print(flush=True); input()"
    )
    command = [sys.executable, "-c", code, tmp_path, SHOP]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        opened(SHOP).close()
        assert len(list(tmp_path.iterdir())) == 1
        other.kill()
    opened(SHOP).close()
    assert list(tmp_path.iterdir()) == []


def test_printf_pads_up_to_the_limit_and_then_fails(script):
    database = script("CREATE TABLE t (a);", {"result_mb": 1})
    assert database.query("SELECT length(printf('%.*c', 200000, 'x'))").rows == [(200_000,)]
    with pytest.raises(QueryError) as caught:
        database.query("SELECT printf('%.*c', 2000000, 'x')")
    assert caught.value.reason == "too_large"


def test_a_script_with_no_break_spaces_loads_as_it_looks(script):
    text = "CREATE TABLE t (\n~~id~INTEGER, b~TEXT);\nINSERT INTO t VALUES (1, 'a~b');"
    database = script(text.replace("~", "\xa0"))
    assert database.query("SELECT id, b FROM t").rows == [(1, "a\xa0b")]
