"""Schemas and roles from mariadb-dump."""

from contextlib import closing
from urllib.parse import urlsplit

from pytest_t2sql import Schema, roles_from_grants
from pytest_t2sql.databases.opening import open_database
from tests.access import engines
from tests.access.dumps import DUMPED, allowed, outline, output_of, probes
from tests.access.engines import DATABASE, ROLES


def test_mariadb_dump_gives_the_live_schema_and_roles(mysql_url):
    address = urlsplit(mysql_url)
    login = ("--no-defaults", "-h", address.hostname, "-P", str(address.port), "-u", "admin")
    with engines.mysql_shop(mysql_url, ROLES) as connections:
        engines.run(connections["admin"], (DUMPED / "mysql.sql").read_text("utf-8"))
        engines.run(connections["hr"], f"SET ROLE auditor; USE {DATABASE}")
        options = ("--routines", "--system=users", "--databases", "mysql", DATABASE)
        dump = output_of("mariadb-dump", *login, "--no-data", *options)
        with closing(open_database(engines.beside(mysql_url, DATABASE))) as database:
            schema = database.schema
        live = {
            (name, sql)
            for sql in probes(schema)
            for name in ROLES
            if engines.mysql_allows(connections[name], sql.removeprefix("EXPLAIN ") + " LIMIT 0")
        }
        engines.run(connections["admin"], "DROP ROLE auditor")
    assert outline(Schema.from_ddl(dump, "mysql")) == outline(schema)
    roles = roles_from_grants(dump, schema)
    assert not {"root", "mariadb.sys", "mariadb_dump_import_role"} & set(roles)
    assert allowed(roles, schema) == live
