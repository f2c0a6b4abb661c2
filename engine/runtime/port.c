/* A switch port on a Linux device. TPACKET_V2 hands over each frame at once, where V3 waits to fill a block. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime.h"

enum { SLOT_SIZE = 2048, SLOTS = 4096, BLOCK_SIZE = 1 << 16, SOCKET_BUFFER = 8 << 20, TAG = 4, MACS = 12 };

static int set_option(const struct port *port, int level, int name, int value)
{
    return setsockopt(port->socket, level, name, &value, sizeof value);
}

static int map_ring(struct port *port)
{
    struct tpacket_req request = {
        .tp_block_size = BLOCK_SIZE,
        .tp_block_nr = SLOTS * SLOT_SIZE / BLOCK_SIZE,
        .tp_frame_size = SLOT_SIZE,
        .tp_frame_nr = SLOTS,
    };
    /* The reserve is room to put a VLAN tag back. The threshold queues a whole copy of any frame too long
     * for a slot, so jumbo frames work whatever the MTU becomes. */
    if (set_option(port, SOL_PACKET, PACKET_VERSION, TPACKET_V2) || set_option(port, SOL_PACKET, PACKET_RESERVE, TAG) ||
        set_option(port, SOL_PACKET, PACKET_COPY_THRESH, 1) ||
        setsockopt(port->socket, SOL_PACKET, PACKET_RX_RING, &request, sizeof request))
        return -1;
    void *ring = mmap(NULL, SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, port->socket, 0);
    port->ring = ring == MAP_FAILED ? NULL : ring;
    return port->ring ? 0 : -1;
}

/* Returns 0 or an errno. */
int port_open(struct port *port, const char *device)
{
    int index = (int)if_nametoindex(device);
    /* With protocol 0, nothing arrives until the bind, so no other device's frame gets into the ring. */
    port->socket = index ? socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
    if (port->socket < 0)
        return errno;
    if (set_option(port, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER))
        set_option(port, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER);
    if (set_option(port, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BUFFER))
        set_option(port, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER);
    struct packet_mreq promiscuous = {.mr_ifindex = index, .mr_type = PACKET_MR_PROMISC};
    struct sockaddr_ll address = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = index};
    if (map_ring(port) || set_option(port, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1) ||
        setsockopt(port->socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous, sizeof promiscuous) ||
        bind(port->socket, (struct sockaddr *)&address, sizeof address))
        return errno;
    return 0;
}

void port_close(struct port *port)
{
    if (port->ring)
        munmap(port->ring, SLOTS * SLOT_SIZE);
    if (port->socket >= 0)
        close(port->socket);
    if (port->capture_in)
        fclose(port->capture_in);
    if (port->capture_out)
        fclose(port->capture_out);
}

/* The kernel strips the outer VLAN tag before any socket sees the frame. */
static u8 *restore_tag(u8 *frame, const struct tpacket2_hdr *slot)
{
    u64 protocol = slot->tp_status & TP_STATUS_VLAN_TPID_VALID ? slot->tp_vlan_tpid : ETH_P_8021Q;
    memmove(frame - TAG, frame, MACS);
    store_be(frame - TAG + MACS, TAG, protocol << 16 | slot->tp_vlan_tci);
    return frame - TAG;
}

static void deliver(struct port *port, struct engine *engine, const struct tpacket2_hdr *slot, u8 *frame, u64 length)
{
    if (length != slot->tp_len || length < MACS) {
        port->counts.receive_drops++;
        return;
    }
    if (slot->tp_status & TP_STATUS_VLAN_VALID) {
        frame = restore_tag(frame, slot);
        length += TAG;
    }
    port->counts.received++;
    if (port->capture_in)
        capture_frame(port->capture_in, frame, length);
    engine_process(engine, port->number, frame, length);
}

__attribute__((noinline)) static void deliver_jumbo(struct port *port, struct engine *engine,
                                                    const struct tpacket2_hdr *slot)
{
    u8 buffer[TAG + MAX_FRAME];
    ssize_t length = recv(port->socket, buffer + TAG, MAX_FRAME, 0);
    /* A pending link error is reported in place of the frame, which must still leave the queue. */
    if (length < 0)
        length = recv(port->socket, buffer + TAG, MAX_FRAME, 0);
    deliver(port, engine, slot, buffer + TAG, length < 0 ? 0 : (u64)length);
}

static struct tpacket2_hdr *slot_at(const struct port *port, u32 number)
{
    return (struct tpacket2_hdr *)(port->ring + number % SLOTS * SLOT_SIZE);
}

/* Runs up to a batch of frames through the pipeline, and returns how many. */
unsigned port_receive(struct port *port, struct engine *engine)
{
    unsigned count = 0;
    for (; count < BATCH; count++, port->next_slot++) {
        struct tpacket2_hdr *slot = slot_at(port, port->next_slot);
        u32 status = __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);
        if (!(status & TP_STATUS_USER))
            break;
        if (!count)
            engine_read_clock(engine);
        __builtin_prefetch(slot_at(port, port->next_slot + 1));
        __builtin_prefetch((u8 *)slot_at(port, port->next_slot + 1) + 64);
        if (status & TP_STATUS_COPY)
            deliver_jumbo(port, engine, slot);
        else
            deliver(port, engine, slot, (u8 *)slot + slot->tp_mac, slot->tp_snaplen);
        __atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    }
    return count;
}

/* A frame that the device refuses (too long, link down, queue full) is dropped, and the rest go on. */
static void send_all(struct port *port, struct mmsghdr *messages, unsigned count)
{
    for (unsigned done = 0; done < count;) {
        int sent = sendmmsg(port->socket, messages + done, count - done, 0);
        port->counts.sent += sent > 0 ? (u64)sent : 0;
        port->counts.send_drops += sent <= 0;
        done += sent > 0 ? (unsigned)sent : 1;
    }
}

/* Sends those of the frames that are for this port. */
void port_send(struct port *port, const struct frames *frames)
{
    struct mmsghdr messages[BATCH];
    struct iovec vectors[BATCH];
    unsigned count = 0;
    EACH_FRAME(frame, frames) {
        if (frame->port != port->number)
            continue;
        if (port->capture_out)
            capture_frame(port->capture_out, frame->bytes, frame->length);
        vectors[count] = (struct iovec){frame->bytes, frame->length};
        messages[count] = (struct mmsghdr){.msg_hdr = {.msg_iov = &vectors[count], .msg_iovlen = 1}};
        if (++count == BATCH) {
            send_all(port, messages, count);
            count = 0;
        }
    }
    send_all(port, messages, count);
}

/* A link that went down keeps poll() returning, and fails the next send, until its error has been read. */
void port_clear_error(struct port *port)
{
    int error;
    getsockopt(port->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
}

EXPORT u64 port_ring_drops(const struct port *port)
{
    struct tpacket_stats since_last_call = {0};
    getsockopt(port->socket, SOL_PACKET, PACKET_STATISTICS, &since_last_call, &(socklen_t){sizeof since_last_call});
    return since_last_call.tp_drops;
}

EXPORT const struct port_counts *port_counts(const struct port *port) { return &port->counts; }
