import gc
import weakref

import pytest

from pytest_t2sql.core.garbage import end_run, long_lived


class Cycle:
    def __init__(self):
        self.own = self


def test_what_a_run_kept_is_freed_after_it():
    with long_lived():
        with pytest.raises(ImportError), long_lived():
            raise ImportError
        assert not gc.isenabled()
        kept = weakref.ref(Cycle())
    assert gc.isenabled()
    later = weakref.ref(Cycle())
    gc.collect()
    assert (bool(kept()), later()) == (True, None)
    end_run()
    gc.collect()
    assert kept() is None
