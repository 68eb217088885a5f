# The Parquet kernels are plain loops written for the vectoriser, which -O2 leaves alone.
build/release/obj/format/parquet/encoding/%.o: release_FLAGS += -O3
