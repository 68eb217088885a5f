/* What export and history share with changes. */
#ifndef TOOLS_TBLCTL_COMMAND_CHANGES_H
#define TOOLS_TBLCTL_COMMAND_CHANGES_H

#include "tools/tblctl/command.h"

extern const flag_group export_changes_flags, change_range_flags, net_flags, row_history_flags;

/* Each leaves *rows alone when the run does not ask for it, by --changes or by --row. */
tbl_status open_changes_to_export(invocation *run, tbl_rows **rows);
tbl_status open_row_history(invocation *run, tbl_rows **rows);

#endif
