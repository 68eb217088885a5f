# Tests against real databases, which tests/databases starts on loopback and stops.
DATABASE_PACKAGES := mariadb-client mariadb-server postgresql odbc-mariadb odbc-postgresql \
	libsqliteodbc
DATABASE_PYTHON_PACKAGES := psycopg[binary] pymysql
TEST_ALL_PACKAGES += $(DATABASE_PACKAGES)
TEST_ALL_PYTHON_PACKAGES += $(DATABASE_PYTHON_PACKAGES)
TEST_ALL_STEPS += test-databases

.PHONY: setup-databases test-databases
setup-databases: setup-python
	@tools/setup debian $(DATABASE_PACKAGES)
	@tools/setup python $(VENV) $(DATABASE_PYTHON_PACKAGES)

test-databases: build/asan/tblctl
	TBLCTL=build/asan/tblctl $(PYTEST) tests/databases
