# The crash simulator of tests/sim. `make soak SOAK_SECONDS=3600` runs it on fresh seeds.
SOAK_SECONDS ?= 600
SIMULATOR_SOURCES := $(sort $(wildcard tests/sim/*.c))
SIMULATOR_WRAPS := -Wl,--wrap=transaction_read_whole_table

TEST_STEPS += test-simulation
TEST_PROGRAMS += build/asan/simulate build/release/simulate

define simulator
build/$(1)/simulate: $$(call objects,$(1),$$(SIMULATOR_SOURCES)) build/$(1)/internals.a
	@$$(call link,$(1),$$(SIMULATOR_WRAPS))
endef
$(foreach name,release asan,$(eval $(call simulator,$(name))))

.PHONY: test-simulation soak
# ASan makes a run five times as slow, so it gets the fewest.
test-simulation: build/asan/simulate build/release/simulate
	build/release/simulate sweep 0 1 1
	build/release/simulate sweep 2 2 9
	build/release/simulate race 0 40
	build/release/simulate sabotage
	ASAN_OPTIONS=quarantine_size_mb=4:malloc_context_size=0 build/asan/simulate sweep 1 1 19

soak: setup
	@$(PARALLEL_MAKE) -s build/asan/simulate
	build/asan/simulate soak $(SOAK_SECONDS)
