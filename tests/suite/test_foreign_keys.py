import pytest

from pytest_t2sql.core.schema import ForeignKey

FILES = {
    "db.sql": """CREATE TABLE "order lines" (order_id, line, "rate (%)");
        CREATE TABLE returns (Order_Id, line, "rate (%)");"""
}
SUITE = "database: db.sql\ncases: [{question: q, sql: s}]\nforeign_keys:\n  "


@pytest.mark.parametrize(
    ("link", "ours", "theirs"),
    [
        (
            "RETURNS(order_id, line): order lines (line,order_id)",
            ("Order_Id", "line"),
            ("line", "order_id"),
        ),
        ("returns.line: order lines(line)", ("line",), ("line",)),
        ("returns.rate (%): order lines(rate (%))", ("rate (%)",), ("rate (%)",)),
    ],
)
def test_a_link_becomes_a_key(load, link, ours, theirs):
    schema = load(SUITE + link, FILES).sources[""].schema
    assert schema.table("returns").foreign_keys == (ForeignKey(ours, "order lines", theirs),)


@pytest.mark.parametrize(
    ("link", "said"),
    [
        ("returns(order_id, line): order lines.line", "number of columns"),
        ("returns(order_id, lin): order lines(order_id, line)", "Did you mean 'line'?"),
        ("return(order_id, line): order lines(order_id, line)", "Did you mean 'returns'?"),
        ("returns(line, line): order lines(order_id, line)", "twice"),
        ("returns.order_id, returns.line: order lines.line", "`table(a, b)`"),
        ("returns(order_id, line): returns(order_id, line)", "itself"),
    ],
)
def test_a_bad_link_is_named_with_its_fix(problems, link, said):
    (problem,) = problems(SUITE + link, FILES)
    assert problem.line == 4
    assert said in problem.message
