import gc

import pytest

from pytest_t2sql.core.garbage import collector_paused


def test_the_collector_is_left_as_it_was_found():
    with collector_paused():
        with pytest.raises(ImportError), collector_paused():
            raise ImportError
        assert not gc.isenabled()
    assert gc.isenabled()
