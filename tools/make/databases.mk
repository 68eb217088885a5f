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

# GCC 12's LeakSanitizer can crash on the thread-local storage of drivers that are loaded later.
test-databases: build/asan/tblctl
	TBLCTL=build/asan/tblctl ASAN_OPTIONS=exitcode=99:intercept_tls_get_addr=0 \
		$(PYTEST) tests/databases
