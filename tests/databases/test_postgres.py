import math
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import pytest_t2sql
from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.schema import ForeignKey
from tests.databases.engines import UsersDatabase, run

SCRIPT = """
CREATE EXTENSION citext; CREATE EXTENSION dblink;
CREATE SCHEMA "Sales";
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE pair AS (a int, b text);
CREATE TABLE people (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, token uuid DEFAULT gen_random_uuid(),
  email citext UNIQUE, mood mood, age positive, tags text[], facts jsonb, pair pair,
  twice int GENERATED ALWAYS AS (age * 2) STORED, changed timestamptz
);
COMMENT ON TABLE people IS 'Everyone'; COMMENT ON COLUMN people.age IS 'In years';
CREATE TABLE "Sales".people (person int REFERENCES people ON DELETE CASCADE, day date)
  PARTITION BY RANGE (day);
CREATE TABLE "Sales".y24 PARTITION OF "Sales".people DEFAULT;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN NEW.changed = now(); RETURN NEW; END $$;
CREATE TRIGGER stamp BEFORE UPDATE ON people FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE FUNCTION oldest() RETURNS int LANGUAGE sql AS 'SELECT max(age) FROM people';
CREATE FUNCTION hold() RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_lock(1)';
CREATE FUNCTION dynamic(q text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE q; END';
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM people';
CREATE VIEW counted AS SELECT p.age, count(*) AS n FROM people p GROUP BY p.id;
CREATE VIEW holding AS SELECT hold()::text AS held;
INSERT INTO people (email, mood, age, tags, facts, pair)
  VALUES ('A@x.org', 'glad', 30, '{a,"b c"}', '{"k": [1]}', (1, 'x'));
ALTER TABLE people ALTER id RESTART WITH 2;
INSERT INTO "Sales".people VALUES (1, '2024-01-01');
CREATE MATERIALIZED VIEW moods AS SELECT mood, count(*) AS n FROM people GROUP BY mood;
"""


@pytest.fixture(scope="module")
def users(request):
    return UsersDatabase("postgres", request, SCRIPT)


def test_the_schema_has_namespaces_and_comments(database):
    schema = database.schema
    assert [t.key for t in schema.tables] == [
        "people",
        "Sales.people",
        "counted",
        "holding",
        "moods",
    ]
    assert schema.table("Sales.people").foreign_keys == (
        ForeignKey(("person",), "people", ("id",)),
    )
    people = schema.table("public.people")
    assert (people.description, people.column("age").description) == ("Everyone", "In years")


def test_a_copy_keeps_types_functions_triggers_and_cascades(database):
    renames = Renames(
        {"people": "ppl", "Sales.people": "sls", "moods": "mds"},
        {("people", "age"): "ag", ("people", "changed"): "chg"},
    )
    copy = database.renamed(renames)
    assert copy.query("TABLE ppl").rows == database.query("TABLE people").rows
    assert copy.query("TABLE counted").rows == [(30, 1)]
    assert copy.schema.table("ppl").column("ag").description == "In years"
    sql = """SELECT oldest(), n FROM ppl, mds, "Sales".sls WHERE email = 'a@X.org'"""
    assert copy.query(sql).rows == [(30, 1)]
    assert copy.after_write("UPDATE ppl SET ag = 1")["ppl"].rows[0][-1] is not None
    assert copy.after_write("DELETE FROM ppl")["Sales.sls"].rows == []


def test_triggers_and_random_keys_are_the_same_on_both_sides(database):
    sql = "INSERT INTO people (age) VALUES (5); UPDATE people SET age = 6 RETURNING *"
    copy = database.restricted({"people": "true"})
    assert database.after_write(sql) == database.after_write(sql) == copy.after_write(sql)


def test_a_filled_copy_takes_back_what_a_query_gave(database):
    row = list(database.query("TABLE people").rows[0])
    row[7] = None
    with closing(database.copy_filled({"people": [tuple(row)]})) as copy:
        assert copy.query("TABLE people").rows == [tuple(row)]
        assert copy.query("TABLE moods").rows == [("glad", 1)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT hold()",
        "TABLE holding",
        "SELECT wipe()",
        "SELECT dynamic('SELECT 1')",
        "SELECT dblink_exec('no_such_connection', 'DELETE FROM people')",
    ],
)
def test_an_effect_behind_a_function_or_a_view_is_refused(database, sql):
    with pytest.raises(QueryError) as caught:
        database.query(sql)
    assert caught.value.reason == "not_read_only"


@pytest.mark.parametrize(
    ("sql", "cell"),
    [
        ("1.10::numeric", Decimal("1.1")),
        ("'NaN'::numeric", math.nan),
        ("ARRAY['NaN'::float8, 1]", (math.nan, 1)),
        ("timestamptz '2024-01-01 02:00+02'", datetime(2024, 1, 1, tzinfo=UTC)),
        ("interval '36 hours'", timedelta(days=1.5)),
        ("date 'infinity'", "infinity"),
        ("""'{"b": 1.0,  "a": []}'::json""", '{"a": [], "b": 1}'),
        ("'[1, null]'::jsonb", (1, None)),
        ("'A0EEBC999C0B4EF8BB6D6BB9BD380A11'::uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("'\\x00ff'::bytea", b"\x00\xff"),
        ("'a'::char(3)", "a"),
        ("int4range(1, 3)", "[1, 3)"),
        ("current_timestamp(0)::date = current_date OR localtime > '23:59'", True),
    ],
)
def test_values(database, sql, cell):
    assert set(database.query(f"SELECT {sql}").rows) == {(cell,)}


def test_roles_are_read_from_the_catalog(users, database):
    team, member = f"Team {users.name}", f"member_{users.name}"
    users.run(f"""
        CREATE ROLE "{team}"; CREATE ROLE {member} IN ROLE "{team}";
        GRANT SELECT (id, age), UPDATE (age) ON people TO "{team}";
        GRANT SELECT ON moods, "Sales".people TO {member};
        ALTER TABLE people ENABLE ROW LEVEL SECURITY;
        CREATE POLICY adults ON people TO "{team}" USING (age >= 18);
    """)
    roles = pytest_t2sql.roles_from_grants(database.grants(), database.schema)

    def status(role, sql):
        return roles[role].check(sql, database.schema).status

    assert status(member, "SELECT age, n FROM people, moods") == "allowed"
    assert status(member, "SELECT email FROM people") == "denied"
    assert status(member, 'SELECT day FROM "Sales".people') == "denied"  # it lacks USAGE
    assert status(team, "SELECT n FROM moods") == "denied"
    assert "18" in roles[member].rows["people"]
    assert "postgres" not in roles


def test_a_copy_keeps_the_databases_encoding_and_settings(postgres_url, opened):
    run(postgres_url, "CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1")
    url = postgres_url.rpartition("/")[0] + "/latin"
    run(
        url,
        """CREATE SCHEMA app; CREATE TABLE app.t AS SELECT 'é' AS a, date '2024-02-01' AS d;
        ALTER DATABASE latin SET search_path = app; ALTER DATABASE latin SET DateStyle = 'SQL, DMY';
        ALTER DATABASE latin SET TimeZone = 'Asia/Tokyo'""",
    )
    database = opened(url)
    assert database.schema.default_namespace == "app"
    sql = "SELECT octet_length(a), d = '01/02/2024', d::timestamptz::text FROM "
    copy = database.renamed(Renames({"t": "u"}))
    expected = [(1, True, "2024-02-01 00:00:00+09")]
    assert database.query(sql + "t").rows == copy.query(sql + "u").rows == expected
