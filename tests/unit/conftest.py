import pytest


@pytest.fixture(autouse=True)
def _no_environments(monkeypatch, tmp_path_factory, _shared_environments):
    """An empty cache and no index, so that a test which needs a framework fails here."""
    monkeypatch.setenv("PARITY_CACHE", str(tmp_path_factory.getbasetemp() / "no-environments"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
