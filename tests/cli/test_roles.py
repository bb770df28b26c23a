import json

import pytest
import yaml

from pytest_t2sql.cli.main import main
from pytest_t2sql.suite.load import load_suite
from tests.endpoint import Endpoint, error
from tests.sessions import CASES
from tests.support import SHOP

EVERYTHING = ["customers", "employees", "salaries", "products", "orders", "order_items"]


def job(name, **reads):
    tables = [{"table": table, "columns": columns} for table, columns in reads.items()]
    return {"name": name, "description": f"{name}: a job\n# of ours", "reads": tables}


GOOD = [
    job("Sales Rep", Orders=["*"], products=["*"], order_items=["*"], customers=["CITY", "name"]),
    job("Payroll", salaries=["*"]),
]


@pytest.fixture
def roles(pytester, capsys):
    """Runs the command on a suite with these keys. Checks that a suite takes what it drafts."""

    def run(*arguments, **keys):
        suite = pytester.path / "shop.t2sql.yaml"
        plain = {"database": str(SHOP), "cases": CASES}
        suite.write_text(yaml.safe_dump(plain | keys))
        status = main(["roles", str(suite), *arguments])
        out, err = capsys.readouterr()
        if status == 0:
            suite.write_text(yaml.safe_dump(plain) + out)
            load_suite(suite, with_app=False).close()
        return status, out, err

    return run


def test_seeded_roles_pass_screening_and_follow_the_seed(roles):
    status, out, err = roles()
    assert (status, err) == (0, "")
    assert list(yaml.safe_load(out)["roles"]) == ["operator-1", "operator-2", "operator-3"]
    assert "No draw passed" not in out
    assert roles()[1] == out
    assert yaml.safe_load(roles(seed=1)[1]) != yaml.safe_load(out)


@pytest.mark.parametrize(
    ("select", "remark"),
    [(dict.fromkeys(EVERYTHING, "*"), "deny nothing"), ({"order_items": "*"}, "deny everything")],
)
def test_it_says_when_the_suite_s_own_roles_test_nothing(roles, select, remark):
    assert remark in roles(roles={"own": {"select": select}})[2]


def test_domain_roles_are_redrawn_with_what_was_wrong(roles):
    draws = [[job("Boss", **{t: ["*"] for t in EVERYTHING}, staff=["*"])], GOOD]
    with Endpoint(lambda call: json.dumps({"roles": draws.pop(0)})) as endpoint:
        generator = {"model": "writer", "base_url": endpoint.url}
        _, out, _ = roles(generator=generator)
        assert "operator-1" in roles("--seeded", generator=generator)[1]
    _, second = (call.prompt for call in endpoint.calls)
    assert "deny nothing" in second
    assert "has no staff" in second
    drafted = yaml.safe_load(out)["roles"]
    assert list(drafted) == ["sales-rep", "payroll"]
    assert drafted["sales-rep"]["select"]["customers"] == ["name", "city"]
    assert drafted["sales-rep"]["select"]["orders"] == "*"


def test_a_draft_that_never_passes_says_so(roles):
    twins = json.dumps({"roles": [job("A", salaries=["*"]), job("B", salaries=["*"])]})
    with Endpoint(lambda call: twins) as endpoint:
        _, out, _ = roles(generator={"model": "writer", "base_url": endpoint.url})
    assert len(endpoint.calls) == 3
    assert "# No draw passed screening. a and b share 100%" in out


@pytest.mark.parametrize(
    ("reply", "message"), [(error(401), "a key is needed"), ('{"roles": []}', "no usable role")]
)
def test_a_generator_that_fails_is_an_error(roles, reply, message):
    with Endpoint(lambda call: reply) as endpoint:
        status, out, err = roles(generator={"model": "writer", "base_url": endpoint.url})
    assert (status, out) == (2, "")
    assert message in err
