/* Growable runs of frames. Threads hand them over whole, by swapping. */
#include <stdlib.h>

#include "runtime.h"

/* Returns room for the bytes of the next frame, or NULL. */
u8 *frames_reserve(struct frames *frames, u64 size)
{
    u64 needed = frames->used + frame_span(size);
    if (needed > frames->capacity) {
        u8 *data = realloc(frames->data, 2 * needed);
        if (!data)
            return NULL;
        frames->data = data;
        frames->capacity = 2 * needed;
    }
    return frames->data + frames->used + sizeof(struct frame);
}

/* Its bytes are in the room that was reserved. */
void frames_add(struct frames *frames, u64 port, u64 size, struct bundle bundle, u64 priority)
{
    *(struct frame *)(frames->data + frames->used) =
        (struct frame){.port = (u32)port, .length = (u32)size, .priority = (u32)priority, .bundle = bundle};
    frames->used += frame_span(size);
}

/* Returns whether there was room. */
int frames_copy(struct frames *frames, u64 port, const u8 *frame, u64 size)
{
    u8 *room = frames_reserve(frames, size);
    if (!room)
        return 0;
    memcpy(room, frame, size);
    frames_add(frames, port, size, NO_BUNDLE, 0);
    return 1;
}

void frames_swap(struct frames *a, struct frames *b)
{
    struct frames held = *a;
    *a = *b;
    *b = held;
}
