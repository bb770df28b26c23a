import logging

import pytest

from pytest_t2sql.core import secrets
from pytest_t2sql.core.errors import OutageError, T2SQLError
from pytest_t2sql.llm.client import Client
from tests.endpoint import Endpoint, dead_url, error

KEY = "gsk_MadeUp0123456789abcdefXYZ"


@pytest.fixture(autouse=True)
def _no_known_secrets(monkeypatch):
    monkeypatch.setattr(secrets, "_known", ())


@pytest.mark.parametrize(
    ("login", "query"), [(f"{KEY}@", ""), (f"me:{KEY}@", ""), ("", f"?subscription-key={KEY}")]
)
def test_a_key_in_the_address_reaches_no_message_and_no_log(caplog, login, query):
    caplog.set_level(logging.DEBUG)
    with Endpoint(lambda call: error(400, f"{call.path} {call.headers['authorization']}")) as echo:
        client = Client(echo.url.replace("//", f"//{login}") + query)
        with pytest.raises(OutageError) as raised:
            client.chat("m", [{"role": "user", "content": "hi"}])
    for text in (secrets.redact(str(raised.value)), caplog.text):
        assert "***" in text
        assert KEY not in text
    assert ("Basic ***" in str(raised.value)) == bool(login)


@pytest.mark.parametrize(
    ("url", "api_key_env"),
    [(dead_url(), KEY), (f"me:{KEY}@localhost/v1", None), (f"localhost/v1?code={KEY}", None)],
    ids=["as the variable's name", "in a login", "in a query"],
)
def test_a_key_in_a_bad_setting_is_not_quoted(url, api_key_env):
    with pytest.raises(T2SQLError, match=r"not the key itself|must be a URL") as raised:
        Client(url, api_key_env)
    assert KEY not in str(raised.value)
