import pytest

from support.databases import mariadb_server, postgresql_server, sqlite_database


@pytest.fixture(scope="session")
def postgresql_running():
    with postgresql_server("-cfsync=off", "-cdeadlock_timeout=50ms") as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_running():
    with mariadb_server("--innodb-flush-log-at-trx-commit=0") as server:
        yield server


@pytest.fixture
def postgresql(postgresql_running):
    return postgresql_running.new_database()


@pytest.fixture
def mariadb(mariadb_running):
    return mariadb_running.new_database()


@pytest.fixture
def sqlite(tmp_path):
    return sqlite_database(tmp_path / "app.db")


@pytest.fixture(params=["postgresql", "mariadb", "sqlite"])
def database(request):
    """An empty database of each kind in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgresql", "mariadb"])
def served(request):
    """The same, of the kinds that have a server."""
    return request.getfixturevalue(request.param)
