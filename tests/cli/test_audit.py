import re
import subprocess
import sys

import pytest
import yaml

from pytest_t2sql.cli.main import main
from tests.support import ROOT

SCRIPT = "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 1), (2, 9);"
LARGE = "SELECT id FROM t WHERE n > 5"


@pytest.fixture
def audit(pytester, capsys):
    """Runs the command on a suite with these golds, whose app does not exist."""

    def run(*arguments, golds=(LARGE,), script=SCRIPT):
        cases = [{"id": f"c{n}", "question": f"Q{n}?", "sql": sql} for n, sql in enumerate(golds)]
        suite = {"database": "t.sql", "app": "absent:answer", "cases": cases}
        (pytester.path / "t.sql").write_text(script, "utf-8")
        (pytester.path / "t.t2sql.yaml").write_text(yaml.safe_dump(suite, sort_keys=False), "utf-8")
        return main(["audit", "t.t2sql.yaml", *arguments]), capsys.readouterr().out

    return run


def test_a_survivor_is_shown_with_rows_that_bring_the_score_to_full(audit):
    status, output = audit()
    assert status == 0
    assert output == (
        "t.t2sql.yaml:4: survivor: c0 accepts its where_include_boundary mutant.\n"
        "  gold    SELECT id FROM t WHERE n > 5\n"
        "  mutant  SELECT id FROM t WHERE n >= 5\n"
        "  These rows would tell them apart:\n"
        "INSERT INTO t (id, n) VALUES\n"
        "  (3, 5);\n"
        "\n"
        "1 case, 0 flaws.\n"
        "Mutation score: 75.0% (3 of 4 mutants killed, 1 survived).\n"
        "The audit passed.\n"
    )
    [inserts] = re.findall("INSERT.*?;", output, re.S)
    assert audit("--min-score=1", script=SCRIPT + inserts)[0] == 0


def test_a_low_score_fails_only_under_min_score(audit):
    assert audit("--no-rows", "--min-score=0.75")[0] == 0
    status, output = audit("--no-rows", "--min-score=0.76")
    assert status == 1
    assert output.endswith("The audit failed: a mutation score below 76%.\n")
    assert "INSERT" not in output


def test_a_flaw_fails_unless_its_kind_is_ignored(audit):
    golds = [LARGE, "SELECT nope FROM t"]
    status, output = audit("--no-rows", golds=golds)
    assert status == 1
    assert output.startswith("t.t2sql.yaml:7: failing-gold: the gold of c1 fails: no such column")
    assert "The score says nothing about c1." in output
    assert audit("--no-rows", "--ignore=empty-gold", golds=golds)[0] == 1
    status, output = audit("--no-rows", "--ignore=failing-gold", golds=golds)
    assert status == 0
    assert "0 flaws, and 1 ignored." in output


def test_a_least_score_is_not_met_by_having_no_mutants(audit):
    assert audit(golds=["SELECT * FROM t"])[0] == 0
    assert audit("--min-score=0", golds=["SELECT * FROM t"])[0] == 1


def test_control_characters_do_not_reach_the_terminal(audit):
    _, output = audit("--no-rows", golds=[f"{LARGE} AND '\x1b[2J' <> ''"])
    assert "\\x1b[2J" in output
    assert "\x1b" not in output


@pytest.mark.parametrize("share", ["90", "90%", "nan", "-0.1"])
def test_a_score_that_is_no_share_is_refused(audit, capsys, share):
    with pytest.raises(SystemExit, match="2"):
        audit(f"--min-score={share}")
    assert "For 90%, write 0.9" in capsys.readouterr().err


def in_a_new_process(folder, *arguments):
    program = "import sys; from pytest_t2sql.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "audit", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_search_for_rows_raises_no_warnings(audit, pytester):
    audit("--no-rows")
    done = in_a_new_process(pytester.path, "t.t2sql.yaml")
    assert "INSERT" in done.stdout
    assert not done.stderr


def test_the_example_passes_with_a_mutation_score_of_at_least_90_percent():
    arguments = ("tests/roastery.t2sql.yaml", "--min-score=0.9", "--no-rows")
    done = in_a_new_process(ROOT / "example_project", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"of (\d+) mutants", done.stdout)[1]) > 100
