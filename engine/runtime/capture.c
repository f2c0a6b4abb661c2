/* pcap files. */
#include <time.h>

#include "runtime.h"

FILE *capture_open(const char *path)
{
    const u32 header[] = {0xa1b2c3d4, 2 | 4 << 16, 0, 0, 2 * MAX_FRAME, 1 /* Ethernet */};
    FILE *capture = fopen(path, "wbe");
    if (capture) {
        fwrite(header, sizeof header, 1, capture);
        fflush(capture);
    }
    return capture;
}

void capture_frame(FILE *capture, const u8 *frame, u64 length)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const u32 header[] = {(u32)now.tv_sec, (u32)(now.tv_nsec / 1000), (u32)length, (u32)length};
    fwrite(header, sizeof header, 1, capture);
    fwrite(frame, length, 1, capture);
    fflush(capture);
}
