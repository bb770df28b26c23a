import gc
import weakref

import pytest

from pytest_t2sql.core.garbage import end_run, keep_until_the_end, long_lived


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


def test_what_a_run_kept_is_freed_after_it():
    keep_until_the_end()
    try:
        with long_lived():
            kept = weakref.ref(Cycle())
        later = weakref.ref(Cycle())
        gc.collect()
        assert (bool(kept()), later()) == (True, None)
    finally:
        end_run()
    gc.collect()
    assert kept() is None
