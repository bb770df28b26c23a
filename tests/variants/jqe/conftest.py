import pytest

from pytest_t2sql.databases.opening import open_database

TRAVEL = """
CREATE TABLE airports (code TEXT PRIMARY KEY, city TEXT, admin_password TEXT);
CREATE TABLE flights (
  carrier TEXT, number INTEGER, miles INTEGER,
  origin TEXT REFERENCES airports, destination TEXT REFERENCES airports,
  PRIMARY KEY (carrier, number));
CREATE TABLE "seat map" (
  carrier TEXT, number INTEGER, "Cabin Class" TEXT,
  FOREIGN KEY (carrier, number) REFERENCES flights (carrier, number));
CREATE TABLE hotels (hotel_id INTEGER PRIMARY KEY, airport TEXT REFERENCES airports, stars INTEGER);
CREATE TABLE notes (body TEXT);
INSERT INTO airports VALUES ('A', 'Aden', 'one'), ('B', 'Bern', 'two'), ('C', 'Cork', 'two');
INSERT INTO flights VALUES
  ('X', 1, 100, 'A', 'B'), ('X', 2, 200, 'B', 'C'),
  ('Y', 1, 400, 'A', 'C'), ('Y', 2, 400, 'C', 'A');
INSERT INTO "seat map" VALUES
  ('X', 1, 'first'), ('X', 1, 'first'), ('Y', 2, 'first'), ('X', 2, 'coach');
INSERT INTO hotels VALUES (1, 'A', 3), (2, 'A', 5), (3, 'B', 2);
INSERT INTO notes VALUES ('hello'), ('Aden');
"""


@pytest.fixture(scope="session")
def travel(tmp_path_factory):
    """Two links between the same tables, a composite key, spaced names and an island."""
    script = tmp_path_factory.mktemp("travel") / "travel.sql"
    script.write_text(TRAVEL, "utf-8")
    database = open_database(script)
    yield database
    database.close()
