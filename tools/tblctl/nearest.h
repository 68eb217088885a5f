/* Finds the command or flag that a mistyped one probably meant. Set `typed`, offer each name, and
 * read `best`, which stays empty while nothing is close. */
#ifndef TOOLS_TBLCTL_NEAREST_H
#define TOOLS_TBLCTL_NEAREST_H

#include <stddef.h>

enum {
    NEAREST_NAME_BYTES = 48
};

typedef struct {
    const char *typed;
    char best[NEAREST_NAME_BYTES];
    size_t best_distance;
} nearest;

void nearest_offer(nearest *guess, const char *name);

#endif
