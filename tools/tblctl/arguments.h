/* Turns the command line into an invocation, by the command's table entry. */
#ifndef TOOLS_TBLCTL_ARGUMENTS_H
#define TOOLS_TBLCTL_ARGUMENTS_H

#include "tools/tblctl/command.h"

/* `words` leaves out the program's name and ends with NULL. With --help the command may be NULL and
 * its arguments are not counted. Release `run` whatever the outcome. */
tbl_status arguments_parse(invocation *run, char **words);
void arguments_release(invocation *run);

/* Sets run->command, or fails with the nearest name. */
tbl_status arguments_find_command(invocation *run, const char *name);

/* Visits a command's flags, the common ones last. Start from `{command}`; a NULL command has only
 * the common ones. */
typedef struct {
    const command *command;
    size_t group_index;
    const flag_group *group;
    const flag *flag;
} flag_walk;
bool flag_walk_next(flag_walk *walk);
/* The same, passing over hidden flags. */
bool flag_walk_next_shown(flag_walk *walk);

/* A flag's name as it is typed, with its dashes. */
typedef struct {
    char text[48];
} flag_spelling;
flag_spelling flag_spell(const flag *f);

#endif
