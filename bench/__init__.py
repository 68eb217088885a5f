"""Measures tblctl beside its peers. `make bench` runs it; spec/performance.md has the method."""
