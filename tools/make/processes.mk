# Racing, killed and interrupted processes: under ASan, and in test-all under ThreadSanitizer too.
TEST_STEPS += test-processes
TEST_ALL_STEPS += test-threads
TEST_ALL_PROGRAMS += build/tsan/tblctl

.PHONY: test-processes test-threads
test-processes: build/tblctl build/asan/tblctl
	TBLCTL=build/asan/tblctl $(PYTEST) tests/processes

# GCC 12's ThreadSanitizer cannot start where the kernel randomises addresses widely.
test-threads: build/tblctl build/tsan/tblctl
	TBLCTL=build/tsan/tblctl TSAN_OPTIONS='halt_on_error=1 exitcode=99' setarch -R $(PYTEST) tests/processes
