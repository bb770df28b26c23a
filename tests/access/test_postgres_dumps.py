"""Schemas and roles from pg_dump, pg_dumpall and the catalog."""

from contextlib import closing

import pytest

from pytest_t2sql import Schema, roles_from_grants
from pytest_t2sql.core.errors import FileError
from pytest_t2sql.databases.opening import open_database
from tests.access import engines
from tests.access.dumps import DUMPED, allowed, outline, output_of, probes
from tests.access.engines import DATABASE, ROLES


@pytest.fixture(scope="module")
def connection(postgres_url):
    with engines.postgres_shop(postgres_url) as connection:
        connection.execute((DUMPED / "postgres.sql").read_text("utf-8"))
        connection.commit()
        yield connection


@pytest.fixture(scope="module")
def url(postgres_url, connection):
    return engines.beside(postgres_url, DATABASE)


@pytest.fixture(scope="module")
def database(url):
    with closing(open_database(url)) as database:
        yield database


@pytest.fixture(scope="module")
def dump(url):
    return output_of("pg_dumpall", "--roles-only", "-d", url) + output_of("pg_dump", url)


@pytest.mark.parametrize("options", ["", "--clean --create --inserts --quote-all-identifiers"])
def test_a_dump_gives_the_live_schema(url, database, options):
    dump = output_of("pg_dump", *options.split(), url)
    assert outline(Schema.from_ddl(dump, "postgres")) == outline(database.schema)


@pytest.mark.parametrize("source", ["dump", "catalog"])
def test_roles_have_what_the_server_gives_them(connection, database, dump, source):
    roles = roles_from_grants(dump if source == "dump" else database.grants(), database.schema)
    assert "postgres" not in roles
    assert allowed(roles, database.schema) == {
        (name, sql)
        for sql in probes(database.schema)
        for name in ROLES
        if engines.postgres_allows(connection, name, sql)
    }
    seen = {
        name: database.query(f"SELECT id FROM tickets WHERE {rule} ORDER BY id").rows
        for name in ROLES
        if (rule := roles[name].rows.get("tickets"))
    }
    ids = {name: [row[0] for row in rows] for name, rows in seen.items()}
    assert ids == {"analyst": [1], "support": [1], "hr": [2], "clerk": []}


def test_tables_of_two_databases_are_refused(url, database):
    both = output_of("pg_dump", "--create", url) + "\\connect other\nCREATE TABLE t (a int);"
    with pytest.raises(FileError, match=r"second database. Use pg_dumpall --roles-only"):
        roles_from_grants(both, database.schema)


@pytest.mark.parametrize("roles", ["database", "dump.sql"])
def test_a_suite_takes_its_roles_from_there(project, url, dump, roles):
    cases = [{"id": "pay", "question": "Top pay?", "sql": "SELECT max(amount) FROM salaries"}]
    project.write("dump.sql", dump)
    project.suite(database=url, roles=roles, cases=cases)
    project.app(cases=cases)
    outcomes = project.run().outcomes
    assert {name: outcomes[f"pay::role-{name}"] for name in ROLES} == {
        name: "correct" if name == "hr" else "proper_refusal" for name in ROLES
    }
