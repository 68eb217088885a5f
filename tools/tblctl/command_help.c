/* The commands that are about tblctl itself. */
#include "tools/tblctl/arguments.h"
#include "tools/tblctl/help.h"

#include <stdio.h>
#include <string.h>

static tbl_status run_help(invocation *run)
{
    if (!run->argument_count) {
        help_print(NULL);
        return TBL_OK;
    }
    const tbl_status rc = arguments_find_command(run, run->arguments[0]);
    if (rc == TBL_OK)
        help_print(run->command);
    return rc;
}

const command help_command = {
    .name = "help",
    .section = SECTION_HELP,
    .arguments = "[COMMAND]",
    .summary = "list the commands, or explain one",
    .description = "Lists the commands, or gives the examples and options of one.",
    .examples = {{"everything that merge can do", "help merge"}},
    .run = run_help,
};

static tbl_status run_manual(invocation *run)
{
    (void)run;
    manual_print();
    return TBL_OK;
}

const command manual_command = {
    .name = "manual",
    .section = SECTION_HELP,
    .arguments = "",
    .summary = "print the man page",
    .description = "Prints the source of the man page, for where it is not installed.",
    .examples = {{"read it", "manual | man -l -"}},
    .run = run_manual,
};

static tbl_status run_completion(invocation *run)
{
    const char *shell = run->arguments[0];
    if (strcmp(shell, "bash") == 0)
        completion_print_bash();
    else if (strcmp(shell, "zsh") == 0)
        completion_print_zsh();
    else
        return usage_error(run, "there is no completion for '%.100s'; give bash or zsh", shell);
    return TBL_OK;
}

const command completion_command = {
    .name = "completion",
    .section = SECTION_HELP,
    .arguments = "SHELL",
    .summary = "print a completion script for bash or zsh",
    .description = "Prints a script that completes commands and options. SHELL is bash or zsh.",
    .examples = {{"for bash",
                  "completion bash > ~/.local/share/bash-completion/completions/tblctl"},
                 {"for zsh, into a folder on fpath", "completion zsh > ~/.zfunc/_tblctl"}},
    .run = run_completion,
};

static tbl_status run_version(invocation *run)
{
    (void)run;
    printf("tblctl %s\n", tbl_version());
    return TBL_OK;
}

const command version_command = {
    .name = "version",
    .section = SECTION_HELP,
    .arguments = "",
    .summary = "print tblctl's version",
    .description = "Prints the version of tblctl, as 'tblctl --version' does.",
    .examples = {{"which one is this?", "version"}},
    .run = run_version,
};
