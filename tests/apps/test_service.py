import pytest

from pytest_t2sql.apps.options import HttpOptions
from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.request import Answer
from pytest_t2sql.llm import retries
from tests.apps.asking import SCHEMA, ask, opened
from tests.endpoint import DROP, Endpoint, Response, dead_url, error


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.001)


def test_text_stays_text_in_the_body(tmp_path):
    question = 'a "b", \\ {{ schema }}\né 42'
    body = {"in": [{"q": "{{ question }}", "ddl": "{{ schema }}"}], "top": 3}
    with Endpoint(lambda _: {"data": [{"sql": "SELECT 1"}]}) as service:
        app = opened(HttpOptions(http=service.url, body=body, sql_path="data[0].sql"), tmp_path)
        assert ask(app, question=question).answer.sql == "SELECT 1"
    assert service.calls[0].body == {"in": [{"q": question, "ddl": SCHEMA.ddl()}], "top": 3}
    assert app.reads_schema
    assert not opened(HttpOptions(http=service.url), tmp_path).reads_schema


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ({"sql": None}, Answer()),
        ({"sql": "", "refusal": "No."}, Answer(refusal="No.")),
        (Response(403, {"refusal": "No."}), Answer(refusal="No.")),
        (Response(200, "SELECT 1", {"content-type": "text/plain"}), Answer(sql="SELECT 1")),
        ({"query": "SELECT 1"}, None),
        (Response(200, "<html>"), None),
        (error(403), None),
        (error(422), None),
    ],
)
def test_responses(tmp_path, response, answer):
    with Endpoint(lambda _: response) as service:
        reply = ask(opened(HttpOptions(http=service.url), tmp_path))
    assert (reply.answer, reply.fatal) == (answer, False)


def test_faults_are_retried(tmp_path):
    script = iter([DROP, error(503), error(429), Response(200, '{"sq'), {"sql": "SELECT 1"}])
    with Endpoint(lambda _: next(script)) as service:
        assert ask(opened(HttpOptions(http=service.url), tmp_path)).answer.sql == "SELECT 1"


def test_a_rejected_token_is_fatal_and_masked(tmp_path):
    headers = {"Authorization": "Bearer made-up-token"}
    with Endpoint(lambda call: error(401, call.headers["authorization"][7:])) as service:
        reply = ask(opened(HttpOptions(http=service.url, headers=headers), tmp_path))
    assert reply.fatal
    assert '"***"' in reply.error


def test_a_dead_service_and_a_redirect_are_fatal(tmp_path):
    assert ask(opened(HttpOptions(http=dead_url()), tmp_path)).fatal
    with Endpoint(lambda _: Response(307, "", {"location": "/moved"})) as service:
        reply = ask(opened(HttpOptions(http=service.url), tmp_path))
    assert (reply.fatal, len(service.calls)) == (True, 1)


def test_bad_options_get_the_fix(tmp_path):
    with pytest.raises(T2SQLError, match="must be a URL"):
        opened(HttpOptions(http="localhost:8000"), tmp_path)
    with pytest.raises(T2SQLError, match="Did you mean 'question'"):
        opened(HttpOptions(http=dead_url(), body={"q": "{{ qestion }}"}), tmp_path)
