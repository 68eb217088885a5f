/* The threads behind runtime_parallel_for, which states the contract. They start on first use. */
#ifndef ENGINE_RUNTIME_THREAD_POOL_H
#define ENGINE_RUNTIME_THREAD_POOL_H

#include "engine/runtime/runtime.h"

#include <pthread.h>

typedef struct thread_pool thread_pool;

/* `threads` counts the caller's own. */
MUST_CHECK status thread_pool_new(const runtime *rt, unsigned threads, thread_pool **out,
                                  error *err);
void thread_pool_free(thread_pool *pool);
MUST_CHECK status thread_pool_run(thread_pool *pool, size_t count, runtime_task task, void *context,
                                  error *err);

/* Starts a thread that leaves signals to the program's own. False if it cannot. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
