/* Operations on one table, each both as a call of the library and as a change to a model. */
#ifndef TESTS_SIM_WORKLOAD_H
#define TESTS_SIM_WORKLOAD_H

#include "tests/sim/process.h"

#define TABLE "/lake/table"

enum {
    KEY_COUNT = 12
};

typedef enum {
    STYLE_PARTITIONED,
    STYLE_SCD2,
    STYLE_SEQUENCED,
    STYLE_DELETION_VECTORS,
    STYLE_COUNT,
} table_style;

typedef enum {
    DO_MERGE,
    DO_SNAPSHOT,
    DO_APPEND,
    DO_INGEST,
    DO_UPDATE,
    DO_DELETE,
    DO_OPTIMIZE,
    DO_CHECKPOINT,
    DO_VACUUM,
    DO_KIND_COUNT,
} operation_kind;

extern const char *const operation_names[DO_KIND_COUNT];

typedef struct {
    table_style style;
    operation_kind kind;
    unsigned id;            /* unique: the value it writes, its sequence and its commit's message */
    uint32_t keys, deletes; /* a bit for each key */
} operation;

/* The table's current rows. */
typedef struct {
    int64_t values[KEY_COUNT];    /* 0: the key is absent */
    int64_t sequences[KEY_COUNT]; /* of the latest row or deletion */
} model;

typedef struct {
    tbl_error error;
    bool is_committed, has_died;
    bool is_unknown; /* the library said so, or the process died before it could say */
} outcome;

/* The same kind, or a merge if tables of this style do not take it. It puts its source on the disk.
 */
operation operation_make(table_style style, operation_kind kind, unsigned id, chance *luck,
                         disk *storage);
bool operation_changes_rows(const operation *op);
outcome operation_run(const operation *op, process *p);
/* False when the table must refuse it. */
bool operation_apply(const operation *op, model *rows);

#endif
