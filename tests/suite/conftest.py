import shutil

import pytest

from pytest_t2sql.core.errors import FileError
from pytest_t2sql.suite.load import load_suite
from tests.support import SHOP


@pytest.fixture
def load(tmp_path):
    """Save a suite beside shop.sql and any other files, and load it."""
    shutil.copy(SHOP, tmp_path)
    loaded = []

    def load(text, files=None, **options):
        for name, content in {"s.t2sql.yaml": text, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        loaded.append(load_suite(tmp_path / "s.t2sql.yaml", **options))
        return loaded[-1]

    yield load
    for suite in loaded:
        suite.close()


@pytest.fixture
def problems(load):
    def problems(text, files=None, **options):
        with pytest.raises(FileError) as caught:
            load(text, files, **options)
        return caught.value.problems

    return problems
