/* Finds the name that a mistyped one probably meant. Set `typed`, offer each name, read `best`. */
#ifndef FORMAT_BASE_SUGGESTION_H
#define FORMAT_BASE_SUGGESTION_H

#include "format/base/view.h"

typedef struct {
    view typed;
    const char *best; /* borrowed; NULL while nothing is close */
    size_t best_distance;
} suggestion;

void suggestion_offer(suggestion *s, const char *name);

#endif
