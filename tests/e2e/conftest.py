import pytest

from harness.client import Client
from harness.model import RESPONSES_MODEL


@pytest.fixture(params=["chat", "responses"])
def both_models(request, monkeypatch):
    """Runs a test twice, the second time with a model served as xAI's are. Gives which it is."""
    call = Client.call

    def call_with_model(client, name, fields, future=False):
        more = {"model": RESPONSES_MODEL} if name in ("Run", "Start") else {}
        return call(client, name, more | fields, future)

    if request.param == "responses":
        monkeypatch.setattr(Client, "call", call_with_model)
    return request.param
