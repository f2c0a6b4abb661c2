/* Growable runs of frames. Threads hand them over whole, by swapping. */
#include <stdlib.h>

#include "runtime.h"

u8 *frames_add(struct frames *frames, u64 port, u64 size, u64 kept, struct bundle bundle, u64 priority)
{
    u64 needed = frames->used + frame_span(size);
    if (needed > frames->capacity) {
        u8 *data = realloc(frames->data, 2 * needed);
        if (!data)
            return NULL;
        frames->data = data;
        frames->capacity = 2 * needed;
    }
    struct frame *frame = (struct frame *)(frames->data + frames->used);
    *frame = (struct frame){.port = (u32)port, .length = (u32)kept, .priority = (u32)priority, .bundle = bundle};
    frames->used += frame_span(kept);
    return frame->bytes;
}

void frames_swap(struct frames *a, struct frames *b)
{
    struct frames held = *a;
    *a = *b;
    *b = held;
}
