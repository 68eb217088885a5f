#include "tests/unit/temp_folder.h"

#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

temp_folder temp_folder_new(void)
{
    const char *parent = getenv("TMPDIR");
    temp_folder folder;
    snprintf(folder.path, sizeof folder.path, "%s/tblctl-test-XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(folder.path));
    return folder;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void temp_folder_remove(const temp_folder *folder)
{
    REQUIRE(nftw(folder->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
}
