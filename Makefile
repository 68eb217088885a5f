# `make` builds build/tblctl. The other targets are in tools/make/.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules --no-print-directory

include tools/make/compile.mk
include $(filter-out tools/make/compile.mk,$(sort $(wildcard tools/make/*.mk)))

.PHONY: all clean
all: build/tblctl

clean:
	rm -rf build
