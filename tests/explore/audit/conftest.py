import pytest
import yaml

from pytest_t2sql.suite.load import load_suite

LIBRARY = """
CREATE TABLE authors (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, born INTEGER);
INSERT INTO authors VALUES (1, 'Ann', 1950), (2, 'Bob', 1970), (3, 'Cy', NULL);
CREATE TABLE books (
    id INTEGER PRIMARY KEY,
    title TEXT NOT NULL,
    pages INTEGER NOT NULL CHECK (pages > 0),
    author_id INTEGER REFERENCES authors (id)
);
INSERT INTO books VALUES (1, 'A', 100, 1), (2, 'B', 300, 1), (3, 'C', 300, 2), (4, 'D', 140, 3);
"""


@pytest.fixture
def library(tmp_path):
    """Loads a suite on a small library, with a case for each gold or mapping of a case's keys."""
    suites = []

    def load(*cases, script="", **keys):
        (tmp_path / "library.sql").write_text(LIBRARY + script, "utf-8")
        written = [
            {"id": f"case-{n}", "question": f"Question {n}?"}
            | (case if isinstance(case, dict) else {"sql": case})
            for n, case in enumerate(cases, 1)
        ]
        path = tmp_path / "library.t2sql.yaml"
        keys = {"database": "library.sql", "cases": written} | keys
        path.write_text(yaml.safe_dump(keys, sort_keys=False), "utf-8")
        suites.append(load_suite(path, with_app=False))
        return suites[-1]

    yield load
    for suite in suites:
        suite.close()
