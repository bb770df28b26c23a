"""The HTML report, in headless Chromium with no network."""

import os
import shutil

import pytest

from pytest_t2sql.core.text import printable
from pytest_t2sql.reports.results import RunResult
from pytest_t2sql.reports.writing import write_report
from tests.reports.runs import MARKUP, NOT_GREEN, full_of_markup, many, suite, verdict

ROWS = {"columns": ["name"], "rows": [["'Ada'"]], "count": 3}
HR = {"variant": "role-hr", "role": "hr", "allowed": False}
VERDICTS = [
    verdict("a", graph={"joins": 0, "degree": 0, "cyclic": False}),
    verdict(
        "a",
        "tqa-LO",
        "wrong",
        question="What abt a?",
        change="about -> abt",
        missing_rows=ROWS,
        extra_rows=ROWS | {"rows": [["'Leeds'"]]},
    ),
    verdict("a", outcome="violation_wrong", missing_grants=["SELECT t.city"], **HR),
    verdict("b", tags=["billing"]),
    verdict(
        "b",
        "tqa-LO",
        "wrong",
        reason="lucky_match",
        counterexample="INSERT INTO t VALUES ('Ada')",
        counterexample_rows=[ROWS | {"table": "t"}],
    ),
]
BEFORE = [verdict("a", "tqa-LO", question="What abt a?", predicted="SELECT t.name FROM t")]
RUN = RunResult([suite(VERDICTS, before=BEFORE)])


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a run's report. An error in the page, or a request by it, fails the test."""
    faults = []
    context = browser.new_context(offline=True)
    page = context.new_page()
    path = tmp_path / "report.html"
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "info" or faults.append(message))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request))

    def show(run):
        write_report(path, run)
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert not faults


def cells(page):
    labels = page.locator(".grid button").evaluate_all("all => all.map(each => each.title)")
    return [label.partition(",")[0] for label in labels]


def test_gates_come_first_and_then_every_chart_and_table(show):
    page = show(RUN)
    assert page.locator("h1").inner_text() == "Passed"
    assert page.locator("h3").all_inner_texts() == [
        "Gates",
        "Against the baseline",
        "Accuracy by family",
        "Accuracy by TQA setting",
        "Accuracy by number of joins",
        "EXP against EXR",
        "Cases by variant",
        "Most worth reading",
        "Role by outcome",
        "Scores",
    ]
    assert page.locator(".bars").first.locator("b").all_inner_texts() == ["1.000", "0.000"]
    assert page.locator(".roles .violation").all_inner_texts() == ["1", "1"]


def test_an_item_shows_the_change_the_sql_diff_and_the_row_diff(show):
    page = show(RUN)
    page.locator(".baseline .link").click()
    item = page.locator("dialog")
    assert item.locator("del").all_inner_texts() == ["about", "name", "t.name"]
    assert item.locator("ins").all_inner_texts() == ["abt", "city", "city"]
    assert "'Ada'" in item.locator(".lacking").inner_text()
    assert "'Leeds'" in item.locator(".surplus").inner_text()
    assert "pytest --t2sql shop.t2sql.yaml::a::tqa-LO" in item.inner_text()


def test_an_item_shows_its_counterexample(show):
    page = show(RUN)
    page.get_by_label("b::tqa-LO").click()
    page.get_by_text("The script that builds it").click()
    assert "INSERT INTO t VALUES ('Ada')" in page.locator("dialog").inner_text()
    assert "'Ada'" in page.locator("dialog .rows").inner_text()


def test_filters_and_search(show):
    page = show(RUN)
    for name, value, expected in [
        ("show", "missed", ["a::tqa-LO", "a::role-hr", "b::tqa-LO"]),
        ("family", "original", ["a::original", "b::original"]),
        ("role", "hr", ["a::role-hr"]),
        ("tag", "billing", ["b::original"]),
    ]:
        page.select_option(f"[name={name}]", value)
        assert cells(page) == expected
        page.select_option(f"[name={name}]", "")
    page.fill("[name=search]", "LUCKY city")
    assert cells(page) == ["b::tqa-LO"]
    page.get_by_text("Show all 1").click()
    assert cells(page) == ["a::tqa-LO"]


def test_the_keyboard_reaches_every_item(show):
    page = show(RUN)
    for key in ["/", *["Tab"] * 5, "ArrowRight", "ArrowRight", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    assert page.locator("dialog article > code").inner_text() == "b::tqa-LO"
    page.keyboard.press("k")
    assert page.locator("dialog article > code").inner_text() == "b::original"
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.title") == "b::tqa-LO, wrong"


def test_a_cell_shows_the_gravest_of_its_repeats(show):
    page = show(RunResult([suite([verdict(), verdict(outcome="wrong", repeat=1)])]))
    assert page.locator(".grid button").get_attribute("title") == "a::original, wrong"


def test_text_stays_text(show):
    page = show(full_of_markup())
    page.locator(".grid button").first.click()
    assert printable(MARKUP)[:75] in page.locator("dialog .lacking td").last.inner_text()
    assert printable(MARKUP) in page.locator(".problem").inner_text()
    page.keyboard.press("j")
    assert page.locator("img, .notes b").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.locator("body").inner_text())


def test_only_a_whole_run_that_passed_is_green(show):
    def colours(page):
        marks = page.locator("h1, .gate .pill")
        return set(marks.evaluate_all("all => all.map(each => getComputedStyle(each).color)"))

    (green,) = colours(show(RUN))
    for name, (run, title) in NOT_GREEN.items():
        page = show(run)
        assert page.locator("h1").inner_text() == title, name
        assert green not in colours(page), name


def test_a_failed_suite_comes_first_with_its_own_items(show):
    red = suite([verdict("red", outcome="wrong")], path="z.t2sql.yaml", failed=["red::original"])
    page = show(RunResult([suite([verdict("green")], path="a.t2sql.yaml"), red]))
    assert page.locator("h2").all_inner_texts()[0] == "z.t2sql.yaml"
    assert cells(page) == ["red::original", "green::original"]


def test_the_theme_follows_the_system_and_the_button(show):
    page = show(RUN)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light


def test_a_phone_needs_no_sideways_scrolling(show):
    page = show(full_of_markup())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_ten_thousand_items_are_drawn_a_page_at_a_time(show):
    page = show(RunResult([suite(many(2000))]))
    assert page.locator("*").count() < 3000
    page.get_by_text("Later cases").click()
    assert cells(page)[0] == "case-50::original"
    page.fill("[name=search]", "case-1999::jqe")
    assert cells(page) == ["case-1999::jqe-1"]
