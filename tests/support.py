"""Helpers that tests of every layer share."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CORPUS = ROOT / "tests" / "corpus"
SHOP = CORPUS / "shop.sql"


def corpus(name):
    """The rows of a JSON Lines file in tests/corpus, as parameters."""
    rows = map(json.loads, (CORPUS / name).read_text("utf-8").splitlines())
    return [pytest.param(row, id=row["id"]) for row in rows]


def public_data(name):
    """A folder of public data that is kept beside the checkout. The test is skipped without it."""
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.exists():
        pytest.skip(f"the public data set {name!r} is not in ../shared/data")
    return folder
