# make bench BENCH='upsert-scattered --runs 3'; BENCH=--list names the jobs.
.PHONY: bench
bench: setup-python
	+@$(PARALLEL_MAKE) -s build/tblctl libraries
	@$(PYTHON) -m bench $(BENCH)
