import json

import pytest

from pytest_t2sql.cli.main import main
from tests.explore.searching import PENDING, write_suite

LOCK = """\
version: 1
cases:
  pending:
    found-1:
      renames:
        orders.status: stts
    found-2:
      question: An unfair one?
      rejected: it asks something else
    found-3:
      source: outdated
      question: An old one?
  weather:
    found-1:
      question: Is it raining in Zürich?
"""


@pytest.fixture
def suite(tmp_path):
    weather = {"id": "weather", "question": "Will it rain?", "refuse": True}
    (tmp_path / "shop.t2sql.lock").write_text(LOCK, "utf-8")
    return write_suite(tmp_path, cases=[PENDING, weather], app="never:imported")


def test_each_discovery_is_a_chat_with_the_right_answer(suite, capsys):
    assert main(["export", str(suite)]) == 0
    out, err = capsys.readouterr()
    renamed, refused = (json.loads(line)["messages"] for line in out.splitlines())
    assert [turn["role"] for turn in renamed] == ["user", "assistant"]
    assert "stts TEXT" in renamed[0]["content"]
    assert renamed[1]["content"] == f"```sql\n{PENDING['sql'].replace('status', 'stts')}\n```"
    assert "Zürich" in refused[0]["content"]
    assert refused[1]["content"] in refused[0]["content"]
    assert "Left out pending::found-3" in err


def test_a_prompt_of_ones_own_and_a_file(suite):
    prompt, output = suite.with_name("own.jinja"), suite.parent / "new" / "found.jsonl"
    prompt.write_text("Q: {{ question }}")
    assert main(["export", str(suite), "--prompt", str(prompt), "-o", str(output)]) == 0
    first = json.loads(output.read_text().splitlines()[0])
    assert first["messages"][0]["content"] == f"Q: {PENDING['question']}"


def test_nothing_to_export_is_an_error(suite, capsys):
    suite.with_suffix(".lock").unlink()
    assert main(["export", str(suite)]) == 2
    assert "--t2sql-explore" in capsys.readouterr().err
