/* The simulator's only source of randomness, so that a seed replays a run. */
#ifndef TESTS_SIM_CHANCE_H
#define TESTS_SIM_CHANCE_H

#include <stdint.h>

typedef struct {
    uint64_t state;
} chance;

static inline uint64_t chance_next(chance *c)
{
    uint64_t mixed = c->state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U;
    return mixed ^ mixed >> 32;
}

static inline unsigned chance_below(chance *c, uint64_t limit)
{
    return (unsigned)(chance_next(c) % limit);
}

#endif
