"""A SQLite file behind the Database interface."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from pytest_t2sql.core.errors import OutageError, ParseError, QueryError, T2SQLError
from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.result import Result, Row
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.core.settings import Limits
from pytest_t2sql.databases.base import Database
from pytest_t2sql.databases.sqlite import copies, sandbox, scripts
from pytest_t2sql.databases.sqlite.catalog import read_schema


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._folder = tempfile.TemporaryDirectory(prefix="t2sql-", ignore_cleanup_errors=True)
        self._path = Path(self._folder.name, "data.sqlite")
        self._idle: list[sqlite3.Connection] = []
        self._lock = threading.Lock()
        self._handed: tuple[Path, object] | None = None

    @classmethod
    def from_script(cls, path: Path, limits: Limits) -> SQLite:
        with cls._building(limits) as database, database._editor() as connection:
            scripts.load(path, connection)
            connection.execute("PRAGMA journal_mode = DELETE")
        return database

    @classmethod
    def from_file(cls, path: Path, limits: Limits) -> SQLite:
        with cls._building(limits) as database:
            try:
                database._attach(path)
                _ = database.schema
            except (OSError, sqlite3.Error) as error:
                raise T2SQLError(f"cannot open {str(path)!r} as SQLite: {error}.") from None
        return database

    @cached_property
    def schema(self) -> Schema:
        with closing(self._open()) as connection:
            return read_schema(connection)

    def app_url(self) -> str:
        """A copy, made anew if the app changed the last one."""
        with self._lock:
            if self._handed is None or _state(self._handed[0]) != self._handed[1]:
                path = Path(self._folder.name, f"app-{uuid.uuid4().hex[:8]}.sqlite")
                with _making_a_copy():
                    shutil.copyfile(self._path, path)
                self._handed = path, _state(path)
            return f"sqlite:///{self._handed[0].as_posix()}"

    def query(self, sql: str) -> Result:
        with self._lock:
            connection = self._idle.pop() if self._idle else self._reader()
        try:
            return sandbox.fetch(connection, sql, self.limits)
        finally:
            self._idle.append(connection)

    def after_write(self, sql: str) -> Mapping[str, Result]:
        touched: set[str] = set()

        def authorize(action: int, table: str | None, *rest: str | None) -> int:
            if action in sandbox.WRITING and table:
                touched.add(table)
            return sandbox.authorize(action, table, *rest)

        with closing(self._copy(lambda _: None)) as copy, copy._editor() as connection:
            (page,) = connection.execute("PRAGMA page_size").fetchone()
            room = self._path.stat().st_size + self.limits.result_mb * 2**20
            connection.execute(f"PRAGMA max_page_count = {int(room // page) + 1}")
            connection.set_authorizer(authorize)
            connection.text_factory = sandbox.lenient_text
            with sandbox.guarded(connection, self.limits):
                for _, statement in scripts.statements(sql):
                    for _row in connection.execute(statement):
                        pass
            return {
                table.key: Result(
                    tuple(column.name for column in table.columns),
                    connection.execute(f"SELECT * FROM {copies.quoted(table.name)}").fetchall(),
                )
                for table in self.schema.tables
                if table.name in touched and not table.is_view
            }

    def copy_renamed(self, renames: Renames) -> Database:
        return self._copy(lambda connection: copies.rename(connection, self.schema, renames))

    def copy_restricted(self, rows: Mapping[str, str]) -> Database:
        return self._copy(lambda connection: copies.restrict(connection, self.schema, rows))

    def copy_filled(self, rows: Mapping[str, Sequence[Row]]) -> Database:
        def fill(connection: sqlite3.Connection) -> None:
            try:
                copies.fill(connection, self.schema, rows)
            except sqlite3.IntegrityError as error:
                raise QueryError("sql_error", str(error)) from None

        return self._copy(fill)

    def close(self) -> None:
        super().close()
        while self._idle:
            self._idle.pop().close()
        self._folder.cleanup()

    @classmethod
    @contextmanager
    def _building(cls, limits: Limits) -> Iterator[SQLite]:
        database = cls(limits)
        try:
            yield database
        except BaseException:
            database.close()
            raise

    def _attach(self, path: Path) -> None:
        """Read the user's file in place, unless it is in WAL mode, where reading creates files."""
        with path.open("rb") as file:
            in_wal_mode = file.read(19)[18:] == b"\x02"
        if not in_wal_mode:
            self._path = path.resolve()
            return
        shutil.copyfile(path, self._path)
        if (log := Path(f"{path}-wal")).exists():
            shutil.copyfile(log, f"{self._path}-wal")
        with self._editor() as connection:
            connection.execute("PRAGMA journal_mode = DELETE")

    def _open(self) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self._path.as_uri()}?mode=ro",
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )

    def _reader(self) -> sqlite3.Connection:
        try:
            connection = self._open()
            connection.execute("PRAGMA query_only = ON")
        except sqlite3.Error as error:
            raise OutageError(f"cannot open the database: {error}") from None
        connection.set_authorizer(sandbox.authorize)
        return connection

    @contextmanager
    def _editor(self) -> Iterator[sqlite3.Connection]:
        """A writable connection to this object's own file, which is never the user's."""
        path = Path(self._folder.name, "data.sqlite")
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute("PRAGMA journal_mode = MEMORY")
            yield connection

    def _copy(self, change: Callable[[sqlite3.Connection], None]) -> SQLite:
        with _making_a_copy(), self._building(self.limits) as copy:
            shutil.copyfile(self._path, copy._path)
            with copy._editor() as connection:
                connection.execute("BEGIN")
                change(connection)
                connection.commit()
        return copy


@contextmanager
def _making_a_copy() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, ParseError) as error:
        raise OutageError(f"cannot make a copy of the database: {error}") from None


def _state(path: Path) -> object:
    """Changes with every write: the header holds SQLite's own count of them."""
    try:
        with path.open("rb", buffering=0) as file:
            return file.read(100), path.stat().st_mtime_ns
    except OSError:
        return None
