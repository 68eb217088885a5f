"""`pytest -p servers.plugin --store s3` runs the tests that take `table` on an object store."""

import pytest

from servers.stores import SERVERS


def pytest_addoption(parser):
    parser.addoption("--store", choices=list(SERVERS), required=True)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if "table" in item.fixturenames]


@pytest.fixture(scope="session", autouse=True)
def object_store(pytestconfig, away_from_the_cloud):
    with SERVERS[pytestconfig.getoption("store")]() as server:
        with pytest.MonkeyPatch.context() as patch:
            for name, text in server.env().items():
                patch.setenv(name, text)
            yield server
