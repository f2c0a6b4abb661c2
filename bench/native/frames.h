/* A plan's flows as frames. bench/traffic.py writes the plan, and bench/wiring.py has the same addresses. */
#include <string.h>

enum { PLAN_VERSION = 1, MAX_FRAME = 1514, IP = 14, L4 = 34, ICMP = 1, TCP = 6, UDP = 17 };
/* The flood is told from the measured traffic by its TTL, which forwarding changes by one at most. */
enum { TTL = 64, FLOOD_TTL = 32 };
/* The subject's address on the second port, which it masquerades as. */
#define UPLINK ((u8[]){198, 51, 100, 1})

struct flow {
    u32 src, dst;
    u16 sport, dport;
    u32 proto, first_step, steps;
};

/* One packet of a flow. A reply enters on the second device, with the endpoints swapped. */
struct step {
    u32 seq, ack;
    u16 length;
    u8 flags, reply;
};

static void put16(u8 *at, u32 value) { at[0] = (u8)(value >> 8), at[1] = (u8)value; }
static void put32(u8 *at, u32 value) { put16(at, value >> 16), put16(at + 2, value); }
static u32 get16(const u8 *at) { return (u32)at[0] << 8 | at[1]; }

static u32 checksum(const u8 *bytes, unsigned length, u32 sum)
{
    for (unsigned i = 0; i < length; i += 2)
        sum += get16(bytes + i);
    sum = (sum >> 16) + (sum & 0xffff);
    return ~(sum + (sum >> 16)) & 0xffff;
}

/* The serial number's low half is the IP id. A bare TCP segment has the rest in the TOS and in the window's low
 * byte, which a firewall leaves alone; other protocols carry it as their first payload. */
enum { TOS = IP + 1, WINDOW_LOW = L4 + 15, PAYLOAD = L4 + 8 };

static u32 serial_of(const u8 *frame)
{
    u32 high = frame[IP + 9] == TCP ? (u32)frame[TOS] << 8 | frame[WINDOW_LOW] : get16(frame + PAYLOAD);
    return high << 16 | get16(frame + IP + 4);
}

static struct flow with_source_of(const u8 *frame, struct flow flow)
{
    flow.src = get16(frame + IP + 12) << 16 | get16(frame + IP + 14);
    flow.sport = (u16)get16(frame + L4 + (flow.proto == ICMP ? 4 : 0));
    return flow;
}

static void build_transport(u8 *frame, const struct flow *flow, const struct step *step)
{
    u8 *l4 = frame + L4;
    u32 length = step->length - L4, pseudo = (checksum(frame + IP + 12, 8, 0) ^ 0xffff) + flow->proto + length;
    if (flow->proto == ICMP) {
        l4[0] = 8;
        put16(l4 + 4, flow->sport);
        put16(l4 + 2, checksum(l4, 10, 0));
        return;
    }
    put16(l4, step->reply ? flow->dport : flow->sport);
    put16(l4 + 2, step->reply ? flow->sport : flow->dport);
    if (flow->proto == TCP) {
        put32(l4 + 4, step->seq);
        put32(l4 + 8, step->ack);
        put32(l4 + 12, 0x50u << 24 | (u32)step->flags << 16 | 0xff00 | frame[WINDOW_LOW]);
        put16(l4 + 16, checksum(l4, 20, pseudo));
    } else if (flow->proto == UDP) {
        put16(l4 + 4, length);
        put16(l4 + 6, checksum(l4, 10, pseudo) ?: 0xffff);
    }
}

/* Bytes past the headers must be zero already, so that they add nothing to a checksum. */
static void build_frame(u8 *frame, const struct flow *flow, const struct step *step, u32 serial, u8 ttl)
{
    u8 port = 1 + step->reply;
    memcpy(frame, (u8[]){2, 0, 0, 0, port, 1, 2, 0, 0, 0, port, 2, 8, 0}, IP);
    memset(frame + IP, 0, 40);
    put32(frame + IP, 0x4500u << 16 | (step->length - IP));
    put16(frame + IP + 4, serial);
    put16(frame + IP + 8, (u32)ttl << 8 | flow->proto);
    put32(frame + IP + 12, step->reply ? flow->dst : flow->src);
    put32(frame + IP + 16, step->reply ? flow->src : flow->dst);
    if (flow->proto == TCP)
        frame[TOS] = (u8)(serial >> 24), frame[WINDOW_LOW] = (u8)(serial >> 16);
    else
        put16(frame + PAYLOAD, serial >> 16);
    put16(frame + IP + 10, checksum(frame + IP, 20, 0));
    build_transport(frame, flow, step);
}
