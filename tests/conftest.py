import sys

import pytest
from hypothesis import settings

from pytest_t2sql.databases.opening import open_database
from tests.servers import mysql_url, postgres_url  # noqa: F401 - fixtures
from tests.support import SHOP

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def kept_modules():
    kept = {}
    yield kept
    sys.modules.update(kept)


@pytest.fixture
def pytester(kept_modules, pytester, tmp_path_factory):
    """pytester forgets all that a test imported. Libraries stay, or later tests meet two copies."""
    before = set(sys.modules)
    yield pytester
    temporary = str(tmp_path_factory.getbasetemp())
    for name in sys.modules.keys() - before:
        top = getattr(sys.modules.get(name.partition(".")[0]), "__spec__", None)
        if top and not any(str(place).startswith(temporary) for place in places_of(top)):
            kept_modules[name] = sys.modules[name]


def places_of(spec):
    return [spec.origin, *(spec.submodule_search_locations or ())]


@pytest.fixture(scope="session")
def shop():
    """tests/corpus/shop.sql in SQLite."""
    database = open_database(SHOP)
    yield database
    database.close()
