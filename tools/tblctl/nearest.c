#include "tools/tblctl/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same_letter(char typed, char wanted)
{
    return tolower((unsigned char)typed) == wanted;
}

/* Edits from one to the other, where swapping two neighbours is one edit. */
static size_t distance(const char *typed, size_t typed_size, const char *name, size_t name_size)
{
    size_t cost[NEAREST_NAME_BYTES][NEAREST_NAME_BYTES];
    for (size_t i = 0; i <= typed_size; i++) {
        for (size_t j = 0; j <= name_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const size_t replaced = cost[i - 1][j - 1] + !same_letter(typed[i - 1], name[j - 1]);
            cost[i][j] = smaller(replaced, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[typed_size][name_size];
}

void nearest_offer(nearest *guess, const char *name)
{
    const size_t typed_size = strlen(guess->typed), name_size = strlen(name);
    if (!typed_size || typed_size >= NEAREST_NAME_BYTES || name_size >= NEAREST_NAME_BYTES)
        return;
    const bool is_abbreviation = typed_size >= 3 && strncmp(guess->typed, name, typed_size) == 0;
    const size_t edits = is_abbreviation ? 1 : distance(guess->typed, typed_size, name, name_size);
    if (edits > (typed_size + 2) / 3 || (guess->best[0] && edits >= guess->best_distance))
        return;
    memcpy(guess->best, name, name_size + 1);
    guess->best_distance = edits;
}
