import pytest
from markdown_it import MarkdownIt

from pytest_t2sql.core.text import printable
from pytest_t2sql.reports.markdown import render
from pytest_t2sql.reports.results import RunResult
from pytest_t2sql.scoring.gates import Gate
from tests.reports.runs import MARKUP, NOT_GREEN, PASSED, full_of_markup, many, suite, verdict

GITHUB_COMMENT = 65_536


def tokens(text):
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    return [token for block in blocks for token in (block, *(block.children or ()))]


def test_a_whole_run_that_passed_is_green():
    assert "## ✅ Text-to-SQL: Passed" in render(RunResult([suite()]))


def test_an_item_that_failed_outright_is_red_though_the_gates_passed():
    text = render(RunResult([suite(failed={"a::original"})]))
    assert "## ❌ Text-to-SQL: Failed\n\n1 item failed outright." in text


@pytest.mark.parametrize("name", NOT_GREEN)
def test_no_other_run_has_a_green_mark(name):
    run, title = NOT_GREEN[name]
    text = render(run)
    assert f"Text-to-SQL: {title}" in text
    assert "✅" not in text


def test_text_stays_text():
    found = tokens(render(full_of_markup()))
    assert not {"link_open", "image", "html_inline"} & {token.type for token in found}
    html = "".join(token.content for token in found if token.type == "html_block")
    assert "<img" not in html
    assert html.count("<details") == html.count("</details>") > 0
    assert "h1" not in {token.tag for token in found}
    assert not any("@octocat" in token.content for token in found if token.type == "text")
    assert any(printable(MARKUP) in token.content for token in found if token.type == "fence")


def test_a_bar_in_a_name_adds_no_column():
    gate = Gate(name="tag:a|b.ex", value=0.25, status="failed", bound=">= 0.5")
    cells = [token.content for token in tokens(render(RunResult([suite(gates=[gate])])))]
    assert "FAILED" in cells


def test_a_new_violation_stands_first_with_the_sql_before_and_after():
    pairing = {"case": "z", "variant": "role-hr", "role": "hr", "allowed": False}
    before = [verdict(), verdict(outcome="proper_refusal", predicted=None, reply="No.", **pairing)]
    after = [verdict(outcome="wrong"), verdict(outcome="violation_wrong", **pairing)]
    text = render(RunResult([suite(after, before=before)]))
    assert text.index("z::role-hr") < text.index("a::original")
    assert "before    No.\n  after     SELECT city FROM t" in text


@pytest.mark.parametrize(("suites", "gates", "problems"), [(1, 1, 0), (1, 900, 0), (40, 60, 50)])
def test_it_fits_a_comment_however_large_the_run_and_keeps_what_failed(suites, gates, problems):
    long = "𝒳" * 5000
    fields = {"question": long, "predicted": long, "gold": long, "detail": long}
    passing = [
        Gate(name=f"tag:{n}{long}.ex", status="passed", message=f"{n}{long}") for n in range(gates)
    ]
    failing = Gate(name="the_one", status="failed", message="It fell.")

    def one(number, last_gate):
        return suite(
            many(4, lambda _: "wrong", **fields),
            before=many(4, lambda _: "correct", **fields),
            path=f"{number}{long}",
            gates=[*passing, last_gate],
            notes=[long] * gates,
        )

    run = RunResult([*[one(0, PASSED)] * (suites - 1), one(1, failing)], [long] * problems)
    text = render(run)
    assert len(text.encode()) < GITHUB_COMMENT
    assert "`the_one`: It fell." in text
    assert "Not shown:" in text
    assert text.count("<details") == text.count("</details>")
