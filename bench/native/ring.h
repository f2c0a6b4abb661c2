/* An AF_PACKET socket with a receive ring, for the generator and the relay. */
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

enum { BATCH = 64, RING_BLOCK = 1 << 16, SEND_BUFFER = 64 << 20 };

struct ring {
    int socket;
    u8 *memory;
    u32 slots, slot_size, next;
};

static inline void set_option(int socket, int level, int name, int value)
{
    if (setsockopt(socket, level, name, &value, sizeof value))
        err(1, "socket option %d", name);
}

static inline struct ring ring_open(const char *device, u16 protocol, u32 slots, u32 slot_size)
{
    struct ring ring = {.socket = socket(AF_PACKET, SOCK_RAW, 0), .slots = slots, .slot_size = slot_size};
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET, .sll_protocol = htons(protocol), .sll_ifindex = (int)if_nametoindex(device)};
    struct tpacket_req request = {RING_BLOCK, slots * slot_size / RING_BLOCK, slot_size, slots};
    if (ring.socket < 0 || !address.sll_ifindex)
        err(1, "%s", device);
    set_option(ring.socket, SOL_PACKET, PACKET_VERSION, TPACKET_V2);
    set_option(ring.socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
    set_option(ring.socket, SOL_SOCKET, SO_SNDBUFFORCE, SEND_BUFFER);
    if (setsockopt(ring.socket, SOL_PACKET, PACKET_RX_RING, &request, sizeof request))
        err(1, "%s: receive ring", device);
    ring.memory = mmap(NULL, (u64)slots * slot_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.socket, 0);
    if (ring.memory == MAP_FAILED || bind(ring.socket, (struct sockaddr *)&address, sizeof address))
        err(1, "%s", device);
    return ring;
}

/* The next frame, or NULL. It stays ours until it is released. */
static inline struct tpacket2_hdr *ring_take(struct ring *ring)
{
    struct tpacket2_hdr *slot = (void *)(ring->memory + (u64)ring->next * ring->slot_size);
    if (!(__atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
        return NULL;
    ring->next = (ring->next + 1) % ring->slots;
    __builtin_prefetch(ring->memory + (u64)ring->next * ring->slot_size);
    __builtin_prefetch(ring->memory + (u64)ring->next * ring->slot_size + 64);
    return slot;
}

static inline void ring_release(struct tpacket2_hdr *slot)
{
    __atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
}

/* A frame that the device refuses is skipped, and shows as loss. */
static inline void send_batch(int socket, struct iovec *frames, unsigned count)
{
    struct mmsghdr messages[BATCH];
    for (unsigned i = 0; i < count; i++)
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &frames[i], .msg_iovlen = 1}};
    for (unsigned done = 0; done < count;) {
        int sent = sendmmsg(socket, messages + done, count - done, 0);
        done += sent > 0 ? (unsigned)sent : 1;
    }
}
