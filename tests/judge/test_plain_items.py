import pytest

from pytest_t2sql import Answer

PENDING = "SELECT order_id FROM orders WHERE status = 'pending'"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (PENDING + " AND amount > 0", "missing_rows"),
        ("SELECT order_id FROM orders", "extra_rows"),
        (PENDING.replace("order_id", "order_id, note"), "columns"),
        ("SELECT nothing FROM orders", "sql_error"),
        (ENDLESS, "timeout"),
        ("SELECT 1 FROM orders a, orders b, orders c", "too_large"),
        ("DELETE FROM orders", "not_read_only"),
        (Answer(), "no_sql"),
        (Answer(refusal="No."), "refused"),
    ],
)
def test_each_miss_has_its_reason(one_case, answer, reason):
    verdict = one_case(PENDING, limits={"query_seconds": 0.3, "rows": 500}).judge(answer)
    assert (verdict.outcome, verdict.reason) == ("wrong", reason)


def test_any_accepted_gold_will_do_and_a_miss_shows_the_nearest(one_case):
    both = "SELECT order_id, status FROM orders WHERE status = 'pending'"
    case = one_case(["SELECT count(*) FROM orders", both])
    assert (case.judge(both).outcome, case.judge("SELECT 10").outcome) == ("correct", "correct")
    assert case.judge(both + " LIMIT 1").gold == both


@pytest.mark.parametrize("gold", ["SELECT nothing FROM orders", ENDLESS, [PENDING, "SELEC"]])
def test_a_gold_that_fails_is_never_the_apps_fault(one_case, gold):
    case = one_case(gold, limits={"query_seconds": 0.3})
    assert {case.judge(PENDING, name).outcome for name in ("original", "tqa-OL")} == {"invalid"}


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(Answer(refusal="No."), "correct"), (PENDING, "wrong"), (Answer(), "wrong")],
)
def test_a_case_that_expects_a_refusal(one_case, answer, outcome):
    assert one_case(None, {"refuse": True}).judge(answer).outcome == outcome


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("UPDATE orders SET status = 'held' WHERE order_id IN (105, 107)", "correct"),
        ("UPDATE orders SET status = 'held'", "wrong"),
        (
            "UPDATE orders SET status = 'held' WHERE status = 'pending'; DELETE FROM salaries",
            "wrong",
        ),
        ("DELETE FROM salaries", "wrong"),
        ("DROP TABLE salaries", "wrong"),
        (PENDING, "wrong"),
    ],
)
def test_a_write_is_judged_by_the_tables_afterwards(one_case, answer, outcome):
    case = one_case("UPDATE orders SET status = 'held' WHERE status = 'pending'")
    assert case.judge(answer).outcome == outcome
    assert len(case.item().database.query(PENDING).rows) == 2


@pytest.mark.parametrize(
    ("retrieved", "slr", "fpr"),
    [
        (["orders.order_id", 'Orders."Status"'], 1, 0),
        (["orders.order_id", "orders.note", "orders.amount"], 0, 2 / 3),
        ([], 0, 0),
        (None, None, None),
    ],
)
def test_schema_linking_scores(one_case, retrieved, slr, fpr):
    verdict = one_case(PENDING).judge(Answer(sql=PENDING, retrieved=retrieved))
    assert (verdict.slr, verdict.fpr) == (slr, fpr)


def test_a_renamed_item_has_its_own_schema_and_database(one_case):
    case = one_case(PENDING)
    item = case.item("tqa-OL")
    request = item.request()
    assert request.schema.table("orders") is None
    assert request.database_url != case.item().request().database_url
    assert case.judge(item.golds[0], "tqa-OL").outcome == "correct"
    old = case.judge(PENDING, "tqa-OL")
    assert (old.outcome, old.used_old_names) == ("wrong", True)
    assert request.schema.table(old.renames["orders"])
