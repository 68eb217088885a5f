# The crash simulator of tests/sim. `make soak SOAK_SECONDS=3600` runs it on fresh seeds.
SOAK_SECONDS ?= 600
SIMULATOR_SOURCES := $(sort $(wildcard tests/sim/*.c))
SIMULATOR_WRAPS := -Wl,--wrap=transaction_read_whole_table

TEST_STEPS += test-simulation
TEST_PROGRAMS += build/asan/simulate

define simulator
build/$(1)/simulate: $$(call objects,$(1),$$(SIMULATOR_SOURCES)) build/$(1)/internals.a
	@$$(call link,$(1),$$(SIMULATOR_WRAPS))
endef
$(foreach name,release asan,$(eval $(call simulator,$(name))))

.PHONY: test-simulation soak
test-simulation: build/asan/simulate
	printf '%s\n' 'sweep 0 1 1' 'sweep 1 1 3' 'sweep 2 1 3' 'sweep 3 1 3' 'race 0 40' sabotage \
		| xargs -L1 -P$$(nproc) $<

soak: setup
	@$(PARALLEL_MAKE) -s build/asan/simulate
	build/asan/simulate soak $(SOAK_SECONDS)
