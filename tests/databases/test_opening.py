import sys

import pytest
from sqlalchemy import make_url

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.databases.urls import Url
from tests.support import CORPUS, SHOP


@pytest.mark.parametrize(
    ("location", "settings", "message"),
    [
        ("shopp.sql", {}, "no database file .* Did you mean 'shop.sql'"),
        ("sqlite:///shopp.sql", {}, "Did you mean 'shop.sql'"),
        (".", {}, "cannot read"),
        ("compare.jsonl", {}, "cannot open .* as SQLite"),
        ("sqlite://", {}, "in memory"),
        ("postgress://host/db", {}, "Did you mean 'postgres'"),
        ("snowflake://account/db", {}, "`dialect`.*hook"),
        ("postgresql://host:port/db", {}, "`database` is not a URL"),
        ("mysql://host", {}, "names no database"),
        ("mysql://host/db", {"app_url": "postgresql://host/db"}, "same engine"),
        ("shop.sql", {"app_url": "postgresql://host/db"}, "`app_database_url` is for a server"),
        ("shop.sql", {"dialect": "snowflak"}, "Did you mean 'snowflake'"),
    ],
)
def test_a_mistake_is_named_with_its_fix(opened, location, settings, message):
    with pytest.raises(T2SQLError, match=message):
        opened(location, folder=CORPUS, **settings)


def test_a_missing_driver_gets_the_install_command(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(T2SQLError, match=r'pip install "pytest-t2sql\[postgres\]"'):
        opened("postgresql://host/db")


def test_the_hook_comes_first(opened):
    shop = opened(SHOP)
    assert opened("postgresql://host/db", hook=lambda url, limits: shop) is shop


@pytest.mark.parametrize(
    "text",
    [
        "postgresql+psycopg://me:p%40ss%20word@[::1]:5432/db?sslmode=require",
        "postgresql://me:a/b:c?d#e@host/db",
        "postgresql:///db?host=%2Frun%2Fpostgresql",
        "mysql+pymysql://me@host/db?charset=utf8mb4",
    ],
)
def test_a_url_means_what_it_means_to_sqlalchemy(text):
    assert make_url(Url.parse(text, "database").in_full()) == make_url(text)


@pytest.mark.parametrize(("name", "text"), [("a.sql", ""), ("a.sql", "-- soon"), ("a.sqlite", "")])
def test_a_file_without_tables_is_refused(opened, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(T2SQLError, match=f"'{name}' has no tables"):
        opened(name, folder=tmp_path)
