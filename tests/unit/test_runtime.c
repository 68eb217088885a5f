#include "engine/runtime/machine.h"
#include "engine/runtime/runtime.h"
#include "tests/unit/unit.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    THREADS = 4
};

typedef struct {
    runtime *rt;
    unsigned depth;
    atomic_size_t *leaves;
    atomic_bool is_busy[THREADS];
} nesting;

static status nest(void *context, size_t index, unsigned worker, error *err)
{
    (void)index;
    nesting *outer = context;
    nesting inner = {outer->rt, outer->depth + 1, outer->leaves, {0}};
    if (worker >= THREADS || atomic_exchange(&outer->is_busy[worker], true))
        return FAIL(err, ERR_USAGE, "worker %u is shared", worker);
    if (outer->depth == 2)
        ++*outer->leaves;
    else
        CHECK(runtime_parallel_for(outer->rt, 12, nest, &inner, err));
    outer->is_busy[worker] = false;
    return OK;
}

static status fail_from_seven(void *context, size_t index, unsigned worker, error *err)
{
    (void)context, (void)worker;
    return index < 7 ? OK : FAIL(err, ERR_DATA, "task %zu.", index);
}

TEST(runtime, nested_tasks_all_run_and_never_share_a_worker)
{
    error err;
    atomic_size_t leaves = 0;
    nesting top = {.leaves = &leaves};
    REQUIRE_OK(runtime_new(&(runtime_options){.threads = THREADS}, &top.rt, &err));
    REQUIRE_OK(runtime_parallel_for(top.rt, 12, nest, &top, &err));
    REQUIRE(leaves == (size_t)12 * 12 * 12);
    for (int i = 0; i < 50; i++)
        REQUIRE_FAILS(runtime_parallel_for(top.rt, 1000, fail_from_seven, NULL, &err), ERR_DATA,
                      "task 7.");
    runtime_cancel(top.rt);
    REQUIRE_FAILS(runtime_parallel_for(top.rt, 5, fail_from_seven, NULL, &err), ERR_CANCELLED,
                  "interrupted");
    runtime_free(top.rt);
}

TEST(runtime, the_budget_refuses_what_does_not_fit)
{
    error err;
    runtime *rt;
    REQUIRE_OK(runtime_new(&(runtime_options){.threads = 1, .memory_bytes = GIB}, &rt, &err));
    const size_t budget = runtime_budget_bytes(rt);
    REQUIRE(budget < GIB && runtime_try_reserve(rt, budget) && !runtime_try_reserve(rt, 1));
    runtime_unreserve(rt, 10);
    REQUIRE(runtime_budget_free_bytes(rt) == 10);
    runtime_free(rt);
}

TEST(runtime, a_limit_on_any_enclosing_cgroup_applies)
{
    static const char *const tree[][2] = {{"a", NULL},
                                          {"a/b", NULL},
                                          {"self", "0::/a/b\n"},
                                          {"a/memory.max", "536870912\n"},
                                          {"a/b/memory.max", "max\n"},
                                          {"a/b/cpu.max", "250000 100000\n"}};
    char root[] = "/tmp/tbl-cgroup-XXXXXX", paths[COUNT_OF(tree)][64];
    REQUIRE(mkdtemp(root));
    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        (void)snprintf(paths[i], sizeof paths[i], "%s/%s", root, tree[i][0]);
        FILE *file = tree[i][1] ? fopen(paths[i], "w") : NULL;
        REQUIRE(file ? (fputs(tree[i][1], file) >= 0) & (fclose(file) == 0)
                     : mkdir(paths[i], 0700) == 0);
    }
    machine_limits limits = {64, 16 * GIB};
    machine_limits_apply_cgroups(&limits, paths[2], root);
    for (size_t i = COUNT_OF(tree); i-- > 0;)
        REQUIRE(remove(paths[i]) == 0);
    REQUIRE(rmdir(root) == 0 && limits.cpus == 3 && limits.memory_bytes == 512 * MIB);
}
