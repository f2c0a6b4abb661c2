/* A switch port on a Linux device. TPACKET_V2 hands over each frame at once, where V3 waits to fill a block. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime.h"

enum { SLOT_SIZE = 2048, SLOTS = 4096, BLOCK_SIZE = 1 << 16, SOCKET_BUFFER = 8 << 20, TAG = 4, MACS = 12 };
/* A frame counts against this while it waits in a qdisc. Only the qdisc's limits may bind, or a slow class would
 * take the room of all the others. */
enum { SEND_BUFFER = 1 << 29 };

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
    /* The threshold queues a whole copy of any frame too long for a slot, so jumbo frames work whatever the MTU
     * becomes. The virtio header before each frame says what offloads have left undone; once read, it is room to
     * put a VLAN tag back. */
    if (set_option(port, SOL_PACKET, PACKET_VERSION, TPACKET_V2) ||
        set_option(port, SOL_PACKET, PACKET_COPY_THRESH, 1) || set_option(port, SOL_PACKET, PACKET_VNET_HDR, 1) ||
        setsockopt(port->socket, SOL_PACKET, PACKET_RX_RING, &request, sizeof request))
        return -1;
    void *ring = mmap(NULL, SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, port->socket, 0);
    port->ring = ring == MAP_FAILED ? NULL : ring;
    return port->ring ? 0 : -1;
}

/* Returns 0 or an errno. */
int port_open(struct port *port, u32 mark)
{
    /* With protocol 0, nothing arrives until the bind, so no other device's frame gets into the ring. */
    port->socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (port->socket < 0)
        return errno;
    if (set_option(port, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER))
        set_option(port, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER);
    if (set_option(port, SOL_SOCKET, SO_SNDBUFFORCE, SEND_BUFFER))
        set_option(port, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER);
    if (map_ring(port) || set_option(port, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1) ||
        (mark && set_option(port, SOL_SOCKET, SO_MARK, (int)mark)))
        return errno;
    return 0;
}

static int bind_to(struct port *port, const char *device)
{
    int index = (int)if_nametoindex(device);
    struct ifreq request = {0};
    struct sockaddr_ll old;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", device);
    if (!index || ioctl(port->socket, SIOCGIFMTU, &request))
        return errno;
    port->mtu = (unsigned)request.ifr_mtu;
    if (ioctl(port->socket, SIOCGIFHWADDR, &request) ||
        getsockname(port->socket, (struct sockaddr *)&old, &(socklen_t){sizeof old}))
        return errno;
    if (old.sll_ifindex == index)
        return 0;
    if (request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        return EMEDIUMTYPE;
    struct packet_mreq promiscuous = {.mr_ifindex = old.sll_ifindex, .mr_type = PACKET_MR_PROMISC};
    setsockopt(port->socket, SOL_PACKET, PACKET_DROP_MEMBERSHIP, &promiscuous, sizeof promiscuous);
    promiscuous.mr_ifindex = index;
    struct sockaddr_ll address = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = index};
    if (setsockopt(port->socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous, sizeof promiscuous) ||
        bind(port->socket, (struct sockaddr *)&address, sizeof address))
        return errno;
    return 0;
}

/* Binds the port to whichever device has this name now, and has its ring checked. Returns 0 or an errno. */
EXPORT int port_attach(struct port *port, const char *device)
{
    int error = bind_to(port, device);
    port->attached = !error;
    port->check_due = 1;
    return error;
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

struct arrival {
    struct port *port;
    struct engine *engine;
};

static void capture_segment(void *capture, const u8 *frame, u64 length) { capture_frame(capture, frame, length); }

static void take_bundle(const struct arrival *arrival, const u8 *frame, u64 length, struct bundle bundle)
{
    struct port *port = arrival->port;
    port->counts.received += bundle_segments(bundle);
    if (port->capture_in)
        offload_cut(bundle, frame, length, arrival->engine->segment, capture_segment, port->capture_in);
    engine_process(arrival->engine, port->number, frame, length, bundle);
}

static void take_frame(void *arrival, const u8 *frame, u64 length) { take_bundle(arrival, frame, length, NO_BUNDLE); }

/* Returns whether the frame was fit for the pipeline. */
static int deliver(struct arrival *arrival, const struct tpacket2_hdr *slot, u8 *frame, u64 length)
{
    struct virtio_net_hdr undone;
    if (length != slot->tp_len || length < MACS || !arrival->port->attached)
        return 0;
    memcpy(&undone, frame - sizeof undone, sizeof undone);
    if (slot->tp_status & TP_STATUS_VLAN_VALID) {
        frame = restore_tag(frame, slot);
        length += TAG;
        undone.csum_start += TAG;
    }
    if (undone.gso_type) {
        struct bundle bundle = offload_bundle(&undone, frame, length);
        if (!bundle.step)
            return offload_split(&undone, frame, length, take_frame, arrival);
        take_bundle(arrival, frame, length, bundle);
        return 1;
    }
    if (length > MAX_FRAME || (undone.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM && !offload_finish(&undone, frame, length)))
        return 0;
    take_frame(arrival, frame, length);
    return 1;
}

__attribute__((noinline)) static int deliver_jumbo(struct arrival *arrival, const struct tpacket2_hdr *slot)
{
    const ssize_t head = sizeof(struct virtio_net_hdr);
    u8 *buffer = arrival->engine->jumbo;
    ssize_t length = recv(arrival->port->socket, buffer, sizeof arrival->engine->jumbo, 0);
    /* A pending link error is reported in place of the frame, which must still leave the queue. */
    if (length < 0)
        length = recv(arrival->port->socket, buffer, sizeof arrival->engine->jumbo, 0);
    return length > head && deliver(arrival, slot, buffer + head, (u64)(length - head));
}

static struct tpacket2_hdr *slot_at(const struct port *port, u64 number)
{
    return (struct tpacket2_hdr *)(port->ring + number % SLOTS * SLOT_SIZE);
}

/* A virtio header can't describe every super-packet: SCTP's, a guest's UDP fragmentation offload, and before Linux
 * 6.2 any of UDP. Many kernels, in dropping one, keep its slot reserved for good, and so drop all that follows. A
 * ring that drops frames although it has stood empty is therefore made anew. */
__attribute__((noinline)) static void check_ring(struct port *port)
{
    port->check_due = 0;
    u64 drops = port_ring_drops(port);
    u32 status = __atomic_load_n(&slot_at(port, port->next_slot)->tp_status, __ATOMIC_ACQUIRE);
    if (drops != port->checked_drops && port->next_slot == port->checked_slot && !(status & TP_STATUS_USER)) {
        struct tpacket_req none = {0};
        munmap(port->ring, SLOTS * SLOT_SIZE);
        if (setsockopt(port->socket, SOL_PACKET, PACKET_RX_RING, &none, sizeof none) || map_ring(port)) {
            perror("p4pf engine: cannot make a port's ring anew");
            _exit(EXIT_FAILURE);
        }
        port->next_slot = 0;
        port->counts.ring_resets++;
    }
    port->checked_slot = port->next_slot;
    port->checked_drops = drops;
}

/* Runs up to a batch of frames through the pipeline, and returns how many. */
unsigned port_receive(struct port *port, struct engine *engine)
{
    unsigned count = 0;
    struct arrival arrival = {port, engine};
    if (port->check_due)
        check_ring(port);
    /* A super-packet takes as much of the batch as its segments would. */
    for (u64 full = port->counts.received + BATCH; count < BATCH && port->counts.received < full;
         count++, port->next_slot++) {
        struct tpacket2_hdr *slot = slot_at(port, port->next_slot);
        u32 status = __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);
        if (!(status & TP_STATUS_USER))
            break;
        if (!count)
            engine_read_clock(engine);
        __builtin_prefetch(slot_at(port, port->next_slot + 1));
        __builtin_prefetch((u8 *)slot_at(port, port->next_slot + 1) + 64);
        if (status & TP_STATUS_COPY)
            port->counts.receive_drops += !deliver_jumbo(&arrival, slot);
        else
            port->counts.receive_drops += !deliver(&arrival, slot, (u8 *)slot + slot->tp_mac, slot->tp_snaplen);
        __atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    }
    return count;
}

struct departures {
    unsigned count;
    struct mmsghdr messages[BATCH];
    struct iovec vectors[BATCH];
    u64 segments[BATCH];
};

/* A frame that the device refuses (too long, link down, queue full) is dropped, and the rest go on. */
static void send_all(struct port *port, struct departures *waiting)
{
    for (unsigned done = 0; done < waiting->count;) {
        int sent = port->attached ? sendmmsg(port->socket, waiting->messages + done, waiting->count - done, 0) : 0;
        for (; sent > 0; sent--)
            port->counts.sent += waiting->segments[done++];
        /* The call has tried this one too, and a qdisc would count it again. */
        if (done < waiting->count)
            port->counts.send_drops += waiting->segments[done++];
    }
    waiting->count = 0;
}

/* Before Linux 6.14 a message can't have a priority of its own. Returns whether the socket has this one now. */
static int set_priority(struct port *port, struct departures *waiting, u32 priority)
{
    send_all(port, waiting);
    if (set_option(port, SOL_SOCKET, SO_PRIORITY, (int)priority))
        return 0;
    port->priority = priority;
    return 1;
}

static void send_segment(void *taker, const u8 *frame, u64 length)
{
    struct port *port = taker;
    struct virtio_net_hdr nothing_undone = {0};
    struct iovec pieces[] = {{&nothing_undone, sizeof nothing_undone}, {(void *)frame, length}};
    if (port->attached && writev(port->socket, pieces, 2) > 0)
        port->counts.sent++;
    else
        port->counts.send_drops++;
}

/* Sends that part of the engine's output which is for this port. */
void port_send(struct port *port, struct engine *engine)
{
    struct departures waiting;
    waiting.count = 0;
    EACH_FRAME(frame, &engine->output) {
        if (frame->port != port->number)
            continue;
        if (!offload_refit(frame) ||
            (frame->priority != port->priority && !set_priority(port, &waiting, frame->priority))) {
            port->counts.send_drops += bundle_segments(frame->bundle);
            continue;
        }
        struct bundle bundle = frame->bundle;
        if (port->capture_out)
            offload_cut(bundle, frame->bytes, frame->length, engine->segment, capture_segment, port->capture_out);
        if (bundle.step) {
            /* The kernel holds a frame to the MTU, but not the segments of a super-packet. */
            if ((unsigned)bundle.headers + bundle.step > port->mtu) {
                send_all(port, &waiting);
                offload_cut(bundle, frame->bytes, frame->length, engine->segment, send_segment, port);
                continue;
            }
            offload_delegate(frame);
        }
        unsigned at = waiting.count++;
        waiting.vectors[at] = (struct iovec){&frame->undone, sizeof frame->undone + frame->length};
        waiting.messages[at] = (struct mmsghdr){.msg_hdr = {.msg_iov = &waiting.vectors[at], .msg_iovlen = 1}};
        waiting.segments[at] = bundle_segments(bundle);
        if (waiting.count == BATCH)
            send_all(port, &waiting);
    }
    send_all(port, &waiting);
}

/* A link that went down keeps poll() returning, and fails the next send, until its error has been read. */
void port_clear_error(struct port *port)
{
    int error;
    getsockopt(port->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
}

/* All so far. Any thread may ask. */
EXPORT u64 port_ring_drops(struct port *port)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct tpacket_stats since_last_call = {0};
    pthread_mutex_lock(&lock);
    getsockopt(port->socket, SOL_PACKET, PACKET_STATISTICS, &since_last_call, &(socklen_t){sizeof since_last_call});
    u64 drops = port->ring_drops += since_last_call.tp_drops;
    pthread_mutex_unlock(&lock);
    return drops;
}

EXPORT const struct port_counts *port_counts(const struct port *port) { return &port->counts; }
