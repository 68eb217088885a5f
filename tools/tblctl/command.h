/* A command is one table entry: its words, its flags and a function. Parsing, --help, the man page
 * and the completions are all made from those entries, which commands.c lists. */
#ifndef TOOLS_TBLCTL_COMMAND_H
#define TOOLS_TBLCTL_COMMAND_H

#include "tbl.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum {
    FLAG_SWITCH,           /* bool */
    FLAG_TEXT,             /* const char * */
    FLAG_REPEATED,         /* const char *const *, ending with NULL */
    FLAG_POSITIVE,         /* int64_t, from 1 */
    FLAG_OPTIONAL_INTEGER, /* tbl_optional_int, from 0 */
} flag_kind;

/* Sets one field of an option struct: one of tbl.h, or any other that starts with struct_size. */
typedef struct {
    const char *name; /* an underscore stands for a hyphen */
    /* NULL for a switch. "a|b" lists choices, for completion. "[a|b]" may be left out, for a. */
    const char *value_name;
    /* NULL hides the flag. That is for a second field of the same name: all such fields are set. */
    const char *help;
    const char *options_type;
    size_t offset;
    flag_kind kind;
} flag;

#define FLAG_KIND(field)                                                                           \
    _Generic((field),                                                                              \
        bool: FLAG_SWITCH,                                                                         \
        const char *: FLAG_TEXT,                                                                   \
        const char *const *: FLAG_REPEATED,                                                        \
        int64_t: FLAG_POSITIVE,                                                                    \
        tbl_optional_int: FLAG_OPTIONAL_INTEGER)
#define FLAG_NAMED(name, type, field, value_name, help)                                            \
    {                                                                                              \
        name, value_name, help, #type, offsetof(type, field), FLAG_KIND(((type *)0)->field)        \
    }
#define FLAG(type, field, value_name, help) FLAG_NAMED(#field, type, field, value_name, help)

typedef struct {
    const char *title; /* groups that follow each other with one title are shown as one */
    const flag *flags; /* ends with a zeroed one */
} flag_group;
#define FLAG_GROUP(title, ...)                                                                     \
    {                                                                                              \
        title, (const flag[])                                                                      \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

typedef enum {
    SECTION_WRITE,
    SECTION_READ,
    SECTION_PIPELINE,
    SECTION_MAINTAIN,
    SECTION_HELP,
} command_section;

enum {
    COMMAND_GROUPS_MAX = 16,
    COMMAND_EXAMPLES_MAX = 6,
    OPTION_STRUCTS_MAX = 16,
    OPTION_STRUCT_BYTES = 1024,
};

typedef struct invocation invocation;

typedef struct {
    const char *name;
    command_section section;
    /* "TABLE SOURCE..." or "TABLE [SOURCE...]". The number of arguments is checked against it. */
    const char *arguments;
    const char *summary;     /* a few words, for the list of commands */
    const char *description; /* wrapped when shown; a newline starts a paragraph */
    struct {
        const char *purpose;
        const char *line; /* without "tblctl " */
    } examples[COMMAND_EXAMPLES_MAX];
    const flag_group *groups[COMMAND_GROUPS_MAX]; /* common_flags is added to these */
    tbl_status (*run)(invocation *run);
} command;

/* One run of a command. */
struct invocation {
    const command *command;
    const char **arguments; /* ends with NULL */
    size_t argument_count;
    tbl_context *context;

    /* A command's function fills what it needs. Afterwards the error, or else the rows and the
     * result, are printed, and all are freed. */
    tbl_error error;
    tbl_source *source;
    tbl_rows *rows;
    tbl_result *result;

    struct {
        const char *type;
        _Alignas(max_align_t) char bytes[OPTION_STRUCT_BYTES];
    } options[OPTION_STRUCTS_MAX];
    struct owned_block *blocks;
};

/* The run's one struct of this type, as the flags left it. The command may change it. */
#define OPTIONS(run, type)                                                                         \
    ((type *)invocation_options((run), #type, sizeof(type)) +                                      \
     0 * sizeof(char[sizeof(type) <= OPTION_STRUCT_BYTES ? 1 : -1]))
void *invocation_options(invocation *run, const char *type, size_t size_bytes);

/* Makes run->source of the arguments from `first` on, with the source_flags. */
tbl_status invocation_open_source(invocation *run, size_t first);
/* Fills run->error and returns TBL_USAGE. */
tbl_status usage_error(invocation *run, const char *format, ...) PRINTF_LIKE(2);

/* For a command that prints more than once. They follow --json and --format. */
tbl_status print_result(invocation *run, const tbl_result *result);
tbl_status print_rows(invocation *run, tbl_rows *rows);
tbl_status print_text(invocation *run, const char *text);

/* Options of the command line itself. */
typedef struct {
    size_t struct_size;
    bool json;
    bool wide;
    bool quiet;
    bool help;
} shell_options;

/* Groups that several commands take, with the struct that each fills. */
extern const flag_group common_flags;      /* tbl_context_options */
extern const flag_group json_flags;        /* shell_options */
extern const flag_group print_flags;       /* tbl_output_options */
extern const flag_group source_flags;      /* tbl_source_options */
extern const flag_group time_travel_flags; /* tbl_read_options */
extern const flag_group row_choice_flags;  /* tbl_read_options */
extern const flag_group commit_flags;      /* tbl_write_options, and --json */
extern const flag_group creation_flags;    /* tbl_write_options */
extern const flag_group load_flags;        /* tbl_write_options */
extern const flag_group merge_flags;       /* tbl_write_options */
extern const flag_group scd2_flags;        /* tbl_write_options */

#define NOTIFY_FLAGS                                                                               \
    FLAG(tbl_context_options, notify, "URL",                                                       \
         "tell a webhook, an SQS queue or an SNS topic; may be repeated"),                         \
        FLAG(tbl_context_options, notify_on, "EVENTS",                                             \
             "only of these: running, succeeded, failed, rejected")

/* The flags of commit_flags, for another struct that has these four fields. */
#define COMMIT_FLAGS(type)                                                                         \
    FLAG(type, dry_run, NULL, "report what would change, and commit nothing"),                     \
        FLAG(type, message, "TEXT", "a note for the table's history"),                             \
        FLAG(type, txn, "APP:N", "skip this write if APP has already committed N or later"),       \
        FLAG(type, retry_for, "DURATION", "how long to retry against other writers (default 2m)"), \
        NOTIFY_FLAGS, FLAG(shell_options, json, NULL, "print the outcome as one JSON object")

/* Ends with NULL. */
extern const command *const COMMANDS[];

#endif
