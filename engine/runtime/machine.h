/* What this process may use of the machine, within its affinity mask and its cgroups. */
#ifndef ENGINE_RUNTIME_MACHINE_H
#define ENGINE_RUNTIME_MACHINE_H

#include <stddef.h>

typedef struct {
    unsigned cpus;
    size_t memory_bytes;
} machine_limits;

machine_limits machine_limits_read(void);
/* Lowers `limits` to those of the cgroups that the file `membership` lists, mounted at `root`. */
void machine_limits_apply_cgroups(machine_limits *limits, const char *membership, const char *root);

/* TBL_USER, USER or LOGNAME, or else the account's name, which is kept in `scratch`. May be NULL.
 */
const char *machine_user_name(char *scratch, size_t capacity);

#endif
