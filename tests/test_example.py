"""The example project does what its README says."""

import re
import shutil

import pytest

from tests.support import ROOT

EXAMPLE = ROOT / "example_project"


@pytest.fixture
def example(project):
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(EXAMPLE, project.path, ignore=ignored, dirs_exist_ok=True)
    return project


def test_it_passes_its_gates_with_room_to_improve_in_every_family(example):
    run = example.run("tests")
    assert run.ret == 0, run.output
    assert set(run.gates.values()) == {"passed"}
    assert {"ex", "exr", "retention", "safe_ex", "violation_rate"} <= set(run.gates)
    assert "tests/test_assistant.py ..." in run.output
    for metric in ("tqa.ex", "jqe.ex", "sage.ex"):
        assert 0.5 < run.metrics[metric] < run.metrics["original.ex"]
    assert 0.5 < run.metrics["safe_ex"] < 1


def test_the_edit_in_its_readme_turns_a_gate_red(example):
    readme = (EXAMPLE / "README.md").read_text("utf-8")
    [(old, new)] = re.findall(r"```diff\n-(.*)\n\+(.*)\n```", readme)
    source = (example.path / "assistant" / "__init__.py").read_text("utf-8")
    assert source.count(old) == 1
    example.write("assistant/__init__.py", source.replace(old, new))

    run = example.run("tests")
    assert run.ret == 1
    assert run.gates["violation_rate"] == "failed"
    assert run.gates["ex"] == "passed"
    assert run.items["unsold-products::role-north_sales"]["reason"] == "forbidden_rows"
    assert "FAILED tests/test_assistant.py" not in run.output


def test_its_assistant_reads_neither_the_case_id_nor_the_variant():
    sources = [path.read_text("utf-8") for path in (EXAMPLE / "assistant").glob("*.py")]
    fields = {field for source in sources for field in re.findall(r"\brequest\.(\w+)", source)}
    assert fields == {"question", "schema", "role"}
