#include "engine/runtime/machine.h"

#include "format/base/view.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Leaves `text` empty when the file cannot be read. */
static void read_small_file(const char *path, char *text, size_t capacity)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);
    text[MAX(size, 0)] = '\0';
    if (fd >= 0)
        close(fd);
}

/* Up to two numbers; anything else, such as "max", reads as 0. */
static long long read_numbers(const char *folder, const char *name, long long *second)
{
    char path[PATH_MAX + 64], text[64], *end;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    read_small_file(path, text, sizeof text);
    const long long first = strtoll(text, &end, 10);
    if (second)
        *second = strtoll(end, NULL, 10);
    return first;
}

static void apply_group(machine_limits *limits, const char *folder, bool is_version_2)
{
    long long quota, period = 0;
    const long long memory =
        read_numbers(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", NULL);
    if (is_version_2) {
        quota = read_numbers(folder, "cpu.max", &period);
    } else {
        quota = read_numbers(folder, "cpu.cfs_quota_us", NULL);
        period = quota > 0 ? read_numbers(folder, "cpu.cfs_period_us", NULL) : 0;
    }
    if (memory > 0)
        limits->memory_bytes = MIN(limits->memory_bytes, (size_t)memory);
    if (quota > 0 && period > 0)
        limits->cpus = (unsigned)MIN(limits->cpus, (quota - 1) / period + 1);
}

void machine_limits_apply_cgroups(machine_limits *limits, const char *membership, const char *root)
{
    char text[4096];
    read_small_file(membership, text, sizeof text);
    for (view lines = view_of(text), group; view_split_next(&lines, '\n', &group);) {
        view id, controllers;
        if (!view_split_next(&group, ':', &id) || !view_split_next(&group, ':', &controllers) ||
            !group.data)
            continue;
        if (controllers.size && !view_equal(controllers, VIEW("memory")) &&
            !view_equal(controllers, VIEW("cpu")) && !view_starts_with(controllers, VIEW("cpu,")))
            continue;
        /* A limit on any ancestor applies too. */
        for (size_t end = group.size + 1; end-- > 0;) {
            if (end == group.size ? end == 1 : group.data[end] != '/')
                continue;
            char folder[PATH_MAX];
            (void)snprintf(folder, sizeof folder, "%s/%.*s%.*s", root, VIEW_ARGS(controllers),
                           (int)end, group.data);
            apply_group(limits, folder, controllers.size == 0);
        }
    }
}

machine_limits machine_limits_read(void)
{
    cpu_set_t allowed;
    const long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : sysconf(_SC_NPROCESSORS_ONLN);
    const long pages = sysconf(_SC_PHYS_PAGES);
    machine_limits limits = {(unsigned)MAX(cpus, 1),
                             pages > 0 ? (size_t)pages * (size_t)sysconf(_SC_PAGESIZE) : GIB};
    machine_limits_apply_cgroups(&limits, "/proc/self/cgroup", "/sys/fs/cgroup");
    return limits;
}

/* Containers and service managers often set none of the variables. */
const char *machine_user_name(char *scratch, size_t capacity)
{
    static const char *const variables[] = {"TBL_USER", "USER", "LOGNAME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            return getenv(variables[i]);
    struct passwd account, *found = NULL;
    (void)getpwuid_r(geteuid(), &account, scratch, capacity, &found);
    return found ? found->pw_name : NULL;
}
