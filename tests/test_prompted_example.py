"""The example's prompt-based suite replays from its lock and its recorded answers."""

import shutil

import pytest

from tests.endpoint import Endpoint, dead_url
from tests.support import ROOT

PROMPTED = ROOT / "example_project" / "prompted"
# Answers are cached by the endpoint's address. This keeps the recorded one in their keys, while
# any call goes to the address that the test sets.
CONFTEST = """
    from pytest_t2sql.llm.endpoint import Endpoint

    Endpoint.identity = Endpoint.resolve("http://127.0.0.1:11500/v1", None).identity
"""


@pytest.fixture
def prompted(project):
    shutil.copytree(PROMPTED, project.path, dirs_exist_ok=True)
    project.write("conftest.py", CONFTEST)
    return project


def test_it_passes_its_gates_with_no_server(prompted, monkeypatch):
    monkeypatch.setenv("LIBRARY_MODEL_URL", dead_url())
    run = prompted.run()
    assert run.ret == 0, run.output
    assert set(run.gates.values()) == {"passed"}
    asked = [item for item in run.items.values() if item["outcome"] != "skipped"]
    assert {item["family"] for item in asked} == {"original", "tqa", "jqe", "sage"}
    assert len(asked) == len(list((PROMPTED / "answers").iterdir()))
    lock = "library.t2sql.lock"
    assert (prompted.path / lock).read_bytes() == (PROMPTED / lock).read_bytes()


def test_a_changed_prompt_asks_everything_again_and_writes_no_text(prompted, monkeypatch):
    prompt = (PROMPTED / "prompt.jinja").read_text("utf-8")
    prompted.write("prompt.jinja", prompt.replace("Select only", "Return only"))
    with Endpoint() as endpoint:
        monkeypatch.setenv("LIBRARY_MODEL_URL", endpoint.url)
        assert prompted.run().gates["ex"] == "failed"
    assert len(endpoint.calls) == len(list((PROMPTED / "answers").iterdir()))
    assert all("Return only" in call.prompt for call in endpoint.calls)
