from contextlib import ExitStack, closing

import pytest

from pytest_t2sql.core.settings import Limits
from pytest_t2sql.databases.opening import open_database
from tests.databases.engines import ENGINES, UsersDatabase, shop_script


@pytest.fixture(scope="module", params=ENGINES)
def users(request):
    """The user's database on each engine. A server's login is a superuser's."""
    return UsersDatabase(request.param, request, shop_script(request.param))


@pytest.fixture(scope="module")
def database(users):
    with closing(open_database(users.location)) as database:
        yield database


@pytest.fixture
def opened():
    """Opens a database, with these limits, until the test ends."""
    with ExitStack() as stack:

        def open_(location, limits=None, **settings):
            database = open_database(location, limits=Limits(**limits or {}), **settings)
            return stack.enter_context(closing(database))

        yield open_
