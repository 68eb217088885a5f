# The programs whose real output the tests of sources read.
PYTHON_PACKAGES += openpyxl pandas
TEST_PACKAGES += sqlite3
TEST_ALL_PACKAGES += libreoffice-calc-nogui mariadb-client mariadb-server postgresql
TEST_ALL_PROGRAMS += build/tblctl
TEST_ALL_STEPS += test-real-exports

.PHONY: test-real-exports
test-real-exports: build/tblctl
	TBLCTL=build/tblctl $(PYTEST) tests/exporters
