"""Run the code in docs/recipes.md against the real libraries."""

import json
import re
from importlib.util import find_spec

import pytest

from tests.endpoint import Endpoint, completion
from tests.support import ROOT

PAGE = (ROOT / "docs" / "recipes.md").read_text("utf-8")
RECIPES = dict(re.findall(r"^## (.+?)\n.*?```python\n(.*?)```", PAGE, re.M | re.S))
SUITE = """
database: shop.sql
app: {factory: "assistant:build"}
variants: [tqa]
cases:
  - {id: count, question: How many customers are there?, sql: SELECT count(*) FROM customers}
"""


def chain_model(call):
    """Counts the rows of whichever table the library showed it."""
    table = re.search(r"(?:CREATE TABLE \"?|Table ')(\w+)", call.prompt)[1]
    return f"SELECT count(*) FROM {table}"


def agent_model(call):
    results = [each["content"] for each in call.body["messages"] if each["role"] == "tool"]
    if len(results) == 3:
        return "There are two."
    name, arguments = "sql_db_list_tables", {"tool_input": ""}
    if results:
        selected = "*" if len(results) == 1 else "count(*)"
        name, arguments = "sql_db_query", {"query": f"SELECT {selected} FROM {results[0]}"}
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": f"call-{len(results)}", "type": "function", "function": function}]
    return completion(None, "tool_calls", tool_calls=calls)


@pytest.mark.parametrize(
    ("title", "library", "model"),
    [
        ("A LangChain chain", "langchain_community", chain_model),
        ("A LangChain agent", "langchain_community", agent_model),
        ("LlamaIndex", "llama_index", chain_model),
    ],
)
def test_a_recipe_sees_renamed_schemas(pytester, monkeypatch, title, library, model):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed; it comes with the extra `recipes`")
    pytester.makepyfile(assistant=RECIPES[title])
    pytester.makefile(".t2sql.yaml", shop=SUITE)
    pytester.makefile(
        ".sql", shop="CREATE TABLE customers (name TEXT); INSERT INTO customers VALUES (1), (2);"
    )
    with Endpoint(model) as endpoint:
        monkeypatch.setenv("OPENAI_API_BASE", endpoint.url)
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
        result = pytester.runpytest_subprocess("--t2sql", "--t2sql-report=report.json")
    assert result.ret == 0
    items = json.loads((pytester.path / "report.json").read_text("utf-8"))["suites"][0]["items"]
    [renamed] = [item for item in items if item["variant"] == "tqa-OL"]
    table = renamed["renames"]["customers"]
    assert (renamed["outcome"], renamed["predicted"]) == (
        "correct",
        f"SELECT count(*) FROM {table}",
    )
    if model is agent_model:
        assert renamed["executed"] == [f"SELECT * FROM {table}"]
