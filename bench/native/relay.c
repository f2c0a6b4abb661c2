/* Copies frames between two devices unchanged. It reads and sends as the engine does, and has no pipeline. */
#include <poll.h>
#include <stdio.h>

#include "ring.h"

static unsigned relay(struct ring *from, const struct ring *to)
{
    struct tpacket2_hdr *slots[BATCH];
    struct iovec frames[BATCH];
    unsigned count = 0;
    for (; count < BATCH && (slots[count] = ring_take(from)); count++)
        frames[count] = (struct iovec){(u8 *)slots[count] + slots[count]->tp_mac, slots[count]->tp_snaplen};
    send_batch(to->socket, frames, count);
    for (unsigned i = 0; i < count; i++)
        ring_release(slots[i]);
    return count;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: relay DEVICE DEVICE");
    struct ring a = ring_open(argv[1], ETH_P_ALL, 4096, 2048), b = ring_open(argv[2], ETH_P_ALL, 4096, 2048);
    struct pollfd watched[] = {{.fd = a.socket, .events = POLLIN}, {.fd = b.socket, .events = POLLIN}};
    puts("ready");
    fflush(stdout);
    for (;;)
        if (relay(&a, &b) + relay(&b, &a) == 0)
            poll(watched, 2, -1);
}
