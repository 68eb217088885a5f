# The row hash's independent implementation, and the browser that opens balance reports.
PYTHON_PACKAGES += xxhash
TEST_ALL_PACKAGES += chromium
TEST_ALL_PROGRAMS += build/tblctl
TEST_ALL_STEPS += test-browser

.PHONY: test-browser
test-browser: build/tblctl
	TBLCTL=build/tblctl $(PYTEST) tests/browser
