import pytest
from hypothesis import settings

from pytest_t2sql.databases.opening import open_database
from tests.servers import mysql_url, postgres_url  # noqa: F401 - fixtures
from tests.support import SHOP

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shop():
    """tests/corpus/shop.sql in SQLite."""
    database = open_database(SHOP)
    yield database
    database.close()
