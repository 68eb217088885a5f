import pytest

from servers.proxy import Proxy
from servers.stores import Azurite, Minio


@pytest.fixture(scope="session")
def minio():
    with Minio() as started:
        yield started


@pytest.fixture(scope="session")
def azurite():
    with Azurite() as started:
        yield started


@pytest.fixture(params=["minio", "azurite"])
def server(request, monkeypatch):
    """Each store in turn, with the environment set to reach it."""
    chosen = request.getfixturevalue(request.param)
    for name, text in chosen.env().items():
        monkeypatch.setenv(name, text)
    return chosen


@pytest.fixture
def table(server):
    return server.new_location()


@pytest.fixture
def proxy(server, monkeypatch):
    """Stands between the server and everything that follows the environment."""
    with Proxy(server.port) as started:
        for name, text in server.env(started.url).items() - server.env().items():
            monkeypatch.setenv(name, text)
        yield started
