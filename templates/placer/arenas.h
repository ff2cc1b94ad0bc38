/* Taking blocks from an object's arena, and giving them back. */
#ifndef MS_PLACER_ARENAS_H
#define MS_PLACER_ARENAS_H

#include "placer.h"

#include "../heap/blocks.h"

static inline bool ms_hold(struct ms_object *object)
{
    if (__libc_single_threaded || ms_forking)
        return false;
    pthread_mutex_lock(&object->lock);
    return true;
}

static inline void ms_release(struct ms_object *object, bool held)
{
    if (held)
        pthread_mutex_unlock(&object->lock);
}

/* The caller of these holds the object. Only a survey needs its sizes. */
static inline void ms_count(struct ms_object *object, size_t taken, size_t given_back)
{
    if (!ms_placer.surveys)
        return;
    object->live += taken - given_back;
    object->peak = MS_MAX(object->peak, object->live);
}

static inline void ms_give_back(struct ms_object *object, void *payload)
{
    ms_count(object, 0, ms_block_requested(payload));
    if (!ms_shelf_put(&object->arena, payload))
        ms_arena_give_back(&object->arena, payload);
}

#endif
