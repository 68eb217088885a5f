"""`pytest -p servers.plugin --store s3` runs the tests that take `table` on an object store."""

import pytest

from servers.stores import SERVERS


class OnObjectStore:
    def __init__(self, name):
        self.name = name

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if "table" in item.fixturenames]

    @pytest.fixture(scope="session", autouse=True)
    def object_store(self, away_from_the_cloud):
        with SERVERS[self.name]() as server, pytest.MonkeyPatch.context() as patch:
            for name, text in server.env().items():
                patch.setenv(name, text)
            yield server


def pytest_addoption(parser):
    parser.addoption("--store", choices=list(SERVERS), required=True)


def pytest_configure(config):
    config.pluginmanager.register(OnObjectStore(config.getoption("store")))
