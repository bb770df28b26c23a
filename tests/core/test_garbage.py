import gc
import weakref

import pytest

from pytest_t2sql.core.garbage import long_lived


class Cycle:
    def __init__(self):
        self.own = self


def test_the_collector_works_as_before_afterwards():
    with long_lived():
        with pytest.raises(ImportError), long_lived():
            raise ImportError
        assert not gc.isenabled()
        dropped, holder = weakref.ref(Cycle()), [Cycle()]
    assert gc.isenabled()
    assert any(each is holder for each in gc.get_referrers(holder[0]))
    gc.collect()
    assert dropped() is None
