#include "format/base/suggestion.h"

enum {
    NAME_BYTES_MAX = 64
};

static bool same_letter(view a, size_t i, view b, size_t j)
{
    return view_equal_fold(view_slice(a, i, 1), view_slice(b, j, 1));
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(view a, view b)
{
    uint8_t cost[NAME_BYTES_MAX + 1][NAME_BYTES_MAX + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a, i - 1, b, j - 1));
            if (i > 1 && j > 1 && same_letter(a, i - 1, b, j - 2) &&
                same_letter(a, i - 2, b, j - 1))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.size][b.size];
}

void suggestion_offer(suggestion *s, const char *name)
{
    const view offered = view_of(name);
    if (s->typed.size > NAME_BYTES_MAX || offered.size > NAME_BYTES_MAX)
        return;
    const size_t distance = edit_distance(s->typed, offered);
    const size_t longest = MAX(s->typed.size, offered.size);
    if (distance < longest && distance <= MAX(1, longest / 3) &&
        (!s->best || distance < s->best_distance)) {
        s->best = name;
        s->best_distance = distance;
    }
}
