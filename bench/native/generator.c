/* The traffic generator: plays a plan on two devices, and prints what came back as JSON.
 *
 *   generator PLAN DEVICE DEVICE [name=value ...]
 *
 * With `rate` it sends the first packet of each flow on a schedule, whatever comes back. Without, it runs
 * `streams` flows at a time, and a flow sends its next packet once the last has arrived, as real ones do.
 * Every packet has a serial number, under which its send time is kept. The kernel stamps its arrival. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "ring.h"

#include "frames.h"
#include "gauge.h"

enum { PENDING = 1 << 17, MAX_STREAMS = 1 << 14, BUCKETS = 64 * 32, RING_SLOTS = 16384, SLOT_SIZE = 128 };
#define SECOND 1000000000.0

static double rate, seconds = 1, warmup, streams = 256, window = 256, grace = 0.05, flood;
static double flow_limit = 1e18, first_flow, first_serial, fresh, urgent;
static struct gauge switch_gauge = {.core = -1}, controller_gauge = {.core = -1};

static const struct {
    const char *name;
    double *value;
} OPTIONS[] = {
    {"rate", &rate},             /* packets a second */
    {"seconds", &seconds},       /* stop sending after this long */
    {"flows", &flow_limit},      /* or after this many flows */
    {"warmup", &warmup},         /* seconds that do not count towards the delivered rate */
    {"urgent", &urgent},         /* if 1, run ahead of everything else on this core */
    {"streams", &streams},       /* flows under way at once */
    {"window", &window},         /* most packets under way, in both directions together */
    {"grace", &grace},           /* seconds of silence after which a packet is lost */
    {"flood", &flood},           /* SYNs a second, on top */
    {"first_flow", &first_flow}, /* where in the endless repetition of the plan to start */
    {"fresh", &fresh},           /* added to the source addresses in each repetition */
    {"serial", &first_serial},   /* so that a straggler from an earlier trial is not counted */
    {"switch_core", &switch_gauge.core}, /* cores whose speed to report */
    {"controller_core", &controller_gauge.core},
};

struct stream {
    struct flow flow, outside; /* as the client sends it, and as the server saw it, after any NAT */
    u32 step;
    u64 waiting_since;
};

static struct {
    u32 version, flow_count, step_count;
} plan;
static struct flow *flows;
static struct step *steps;

static struct side {
    const char *device;
    struct ring ring;
    u8 frames[BATCH][MAX_FRAME];
    struct iovec batch[BATCH];
    unsigned count;
    u64 sent, newest; /* packets of flows sent from here: all, and those up to the newest that arrived */
} sides[2];

static struct {
    u64 sent_at, place; /* among those of its side */
    struct side *side;
    u32 number, stream;
} pending[PENDING];

static struct stream stream_table[MAX_STREAMS];
static u32 ready[MAX_STREAMS], ready_head, ready_tail, busy_streams;
static u64 start, sent, received, measured, translated, strays, started, flood_sent, flood_measured, cpu_before;
static u64 last_send, cut_off, last_arrival, latency_sum, histogram[BUCKETS];

/* The ring's timestamps are on this clock. */
static u64 read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (u64)time.tv_sec * 1000000000 + (u64)time.tv_nsec;
}
static u64 now(void) { return read_clock(CLOCK_REALTIME); }
static double since(u64 then, u64 time) { return (double)(int64_t)(time - then) / SECOND; }

/* 32 buckets for each power of two, so a percentile is within 2%. */
static unsigned bucket_of(u64 nanoseconds)
{
    unsigned shift = 58 - (unsigned)__builtin_clzll(nanoseconds | 32);
    return shift * 32 + (unsigned)((nanoseconds | (nanoseconds < 32 ? 32 : 0)) >> shift & 31);
}

static double percentile_us(double share)
{
    u64 seen = 0;
    for (unsigned i = 0; i < BUCKETS && received; i++)
        if ((double)(seen += histogram[i]) >= share * (double)received)
            return (32.5 + i % 32) * (double)(1ull << i / 32) / 1000;
    return 0;
}

static void flush(struct side *side)
{
    send_batch(side->ring.socket, side->batch, side->count);
    side->count = 0;
}

static void queue(const struct flow *flow, const struct step *step, u32 serial, u8 ttl)
{
    struct side *side = &sides[step->reply];
    build_frame(side->frames[side->count], flow, step, serial, ttl);
    side->batch[side->count] = (struct iovec){side->frames[side->count], step->length};
    if (++side->count == BATCH)
        flush(side);
}

static void emit(const struct flow *flow, u32 step, u32 stream, u64 time)
{
    struct side *side = &sides[steps[flow->first_step + step].reply];
    pending[sent % PENDING].side = side;
    pending[sent % PENDING].place = ++side->sent;
    pending[sent % PENDING].sent_at = last_send = time;
    pending[sent % PENDING].number = (u32)sent;
    pending[sent % PENDING].stream = stream;
    queue(flow, &steps[flow->first_step + step], (u32)((u64)first_serial + sent++), TTL);
}

static struct flow next_flow(void)
{
    u64 number = (u64)first_flow + started++;
    struct flow flow = flows[number % plan.flow_count];
    flow.src += (u32)(number / plan.flow_count * (u64)fresh);
    return flow;
}

static void free_stream(u32 number)
{
    stream_table[number].waiting_since = 0;
    ready[ready_tail++ % MAX_STREAMS] = number;
    busy_streams--;
}

static void arrive(const u8 *frame, u64 time)
{
    if (frame[IP + 8] <= FLOOD_TTL) {
        flood_measured += since(start, time) >= warmup;
        return;
    }
    u32 number = serial_of(frame) - (u32)(u64)first_serial;
    __typeof__(*pending) *packet = &pending[number % PENDING];
    if (packet->number != number || !packet->sent_at) {
        strays++;
        return;
    }
    u64 latency = time > packet->sent_at ? time - packet->sent_at : 0;
    histogram[bucket_of(latency)]++;
    latency_sum += latency;
    received++;
    translated += !memcmp(frame + IP + 12, UPLINK, 4);
    measured += since(start, time) >= warmup;
    if (packet->place > packet->side->newest)
        packet->side->newest = packet->place;
    last_arrival = time > last_arrival ? time : last_arrival;
    struct stream *stream = &stream_table[packet->stream];
    if (!rate && stream->waiting_since == packet->sent_at) {
        if (packet->side == &sides[0])
            stream->outside = with_source_of(frame, stream->flow);
        free_stream(packet->stream);
    }
    packet->sent_at = 0;
}

static unsigned receive(void)
{
    unsigned count = 0;
    for (int i = 0; i < 2; i++)
        for (struct tpacket2_hdr *slot; (slot = ring_take(&sides[i].ring)); count++) {
            arrive((u8 *)slot + slot->tp_mac, (u64)slot->tp_sec * 1000000000 + slot->tp_nsec);
            ring_release(slot);
        }
    return count;
}

static void send_scheduled(u64 time)
{
    double due = since(start, time) * rate;
    for (int i = 0; i < BATCH && (double)sent <= due && (double)started < flow_limit; i++) {
        struct flow flow = next_flow();
        emit(&flow, 0, 0, time);
    }
}

/* A packet that was overtaken in its own direction waits in no queue. The other direction's says nothing of it. */
static double under_way(void) { return (double)(sides[0].sent - sides[0].newest + sides[1].sent - sides[1].newest); }

static void send_answered(u64 time)
{
    for (int i = 0; i < BATCH && ready_head != ready_tail && under_way() < window; i++) {
        u32 number = ready[ready_head++ % MAX_STREAMS];
        struct stream *stream = &stream_table[number];
        if (stream->step == stream->flow.steps) {
            if ((double)started >= flow_limit)
                continue;
            struct flow flow = next_flow();
            *stream = (struct stream){.flow = flow, .outside = flow};
        }
        int reply = steps[stream->flow.first_step + stream->step].reply;
        emit(reply ? &stream->outside : &stream->flow, stream->step++, number, stream->waiting_since = time);
        busy_streams++;
    }
}

/* A flow that lost a packet is given up, and its stream starts another. */
static void reclaim_streams(u64 time)
{
    static u64 last;
    if (since(last, time) < grace / 4)
        return;
    last = time;
    for (u32 i = 0; i < streams; i++)
        if (stream_table[i].waiting_since && since(stream_table[i].waiting_since, time) > grace &&
            (since(last_arrival, time) > grace || since(stream_table[i].waiting_since, time) > 1 + grace)) {
            stream_table[i].step = stream_table[i].flow.steps;
            free_stream(i);
            for (int n = 0; n < 2; n++)
                sides[n].newest = sides[n].sent;
        }
}

/* From 100.64.0.0/10, which no plan uses, to the first flow's server. */
static void send_flood(u64 time)
{
    static const struct step syn = {.length = L4 + 20, .flags = 2};
    for (int i = 0; i < BATCH && (double)flood_sent < since(start, time) * flood; i++) {
        u32 draw = (u32)((u64)first_serial + flood_sent++) * 2654435761u;
        struct flow flow = {0x64400000 | draw >> 10, flows[0].dst, (u16)(1024 + (draw & 1023)), 80, TCP, 0, 1};
        queue(&flow, &syn, 0, FLOOD_TTL);
    }
}

static int finished(u64 time)
{
    if (since(start, time) >= seconds)
        return 1;
    return (double)started >= flow_limit && (rate || (!busy_streams && ready_head == ready_tail));
}

/* CPU time counts from here. An empty line tells the caller so. */
static void end_warmup(void)
{
    cpu_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    gauges_do = GAUGES_COUNT;
    if (warmup)
        puts("");
}

/* It naps whenever it is ahead, longer while nothing arrives, to leave its core to a controller that shares it. */
static void play(void)
{
    const long shortest = rate > 25000 ? 40000 : 150000, longest = rate ? shortest : 1000000;
    struct timespec nap = {.tv_nsec = shortest};
    for (u32 i = 0; i < streams; i++)
        ready[ready_tail++] = i;
    for (u64 time = start = now(); !finished(time); time = now()) {
        u64 before = sent;
        if (!cpu_before && since(start, time) >= warmup)
            end_warmup();
        if (rate) {
            send_scheduled(time);
        } else {
            send_answered(time);
            reclaim_streams(time);
        }
        send_flood(time);
        flush(&sides[0]);
        flush(&sides[1]);
        if (sent - before < BATCH / 2)
            nanosleep(&nap, NULL);
        nap.tv_nsec = receive() ? shortest : nap.tv_nsec * 2 < longest ? nap.tv_nsec * 2 : longest;
    }
    if ((double)started < flow_limit)
        cut_off = last_send = now();
    for (u64 heard = now(); received < sent && since(heard, now()) < grace; nanosleep(&nap, NULL))
        if (receive())
            heard = now();
}

static void *read_array(FILE *file, size_t size, size_t count)
{
    void *array = calloc(count, size);
    if (!count || !array || fread(array, size, count, file) != count)
        errx(1, "the plan is cut short");
    return array;
}

static void read_plan(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        err(1, "%s", path);
    if (fread(&plan, sizeof plan, 1, file) != 1 || plan.version != PLAN_VERSION)
        errx(1, "%s: not a plan of version %d", path, PLAN_VERSION);
    flows = read_array(file, sizeof *flows, plan.flow_count);
    steps = read_array(file, sizeof *steps, plan.step_count);
    fclose(file);
    for (u32 i = 0; i < plan.flow_count; i++)
        if (!flows[i].steps || (u64)flows[i].first_step + flows[i].steps > plan.step_count)
            errx(1, "%s: flow %u has no such steps", path, i);
    for (u32 i = 0; i < plan.step_count; i++)
        if (steps[i].length < L4 + 20 || steps[i].length > MAX_FRAME || steps[i].reply > 1)
            errx(1, "%s: step %u is no frame", path, i);
}

static void read_option(const char *word)
{
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < sizeof OPTIONS / sizeof *OPTIONS; i++)
        if (word[length] && strlen(OPTIONS[i].name) == length && !strncmp(word, OPTIONS[i].name, length)) {
            *OPTIONS[i].value = atof(word + length + 1);
            return;
        }
    errx(2, "unknown option %s", word);
}

static void report(double cpu_seconds)
{
    u64 overruns = 0;
    for (int i = 0; i < 2; i++) {
        struct tpacket_stats stats = {0};
        getsockopt(sides[i].ring.socket, SOL_PACKET, PACKET_STATISTICS, &stats, &(socklen_t){sizeof stats});
        overruns += stats.tp_drops;
    }
    printf("{\"sent\": %lu, \"received\": %lu, \"measured\": %lu, \"flows\": %lu, \"strays\": %lu, \"overruns\": %lu, "
           "\"flood_sent\": %lu, \"flood_measured\": %lu, \"send_seconds\": %.6f, \"seconds\": %.6f, "
           "\"tester_cpu\": %.6f, \"mean_us\": %.1f, \"p50_us\": %.1f, \"p99_us\": %.1f, \"p999_us\": %.1f, "
           "\"translated\": %lu, \"switch_speed\": %.1f, \"controller_speed\": %.1f}\n",
           sent, received, measured, started, strays, overruns, flood_sent, flood_measured,
           sent ? since(start, last_send) : 0,
           received ? since(start, last_arrival > cut_off ? last_arrival : cut_off) - warmup : 0, cpu_seconds,
           received ? (double)latency_sum / (double)received / 1000 : 0, percentile_us(0.5), percentile_us(0.99),
           percentile_us(0.999), translated, gauge_read(&switch_gauge), gauge_read(&controller_gauge));
}

static void *open_side(void *argument)
{
    struct side *side = argument;
    /* Slots that hold only the headers keep the copying short. */
    side->ring = ring_open(side->device, ETH_P_IP, RING_SLOTS, SLOT_SIZE);
    set_option(side->ring.socket, SOL_PACKET, PACKET_QDISC_BYPASS, 1);
    return NULL;
}

static void *close_side(void *argument)
{
    struct side *side = argument;
    munmap(side->ring.memory, RING_SLOTS * SLOT_SIZE);
    close(side->ring.socket);
    return NULL;
}

/* Opening or closing a ring mostly waits for the kernel, for about as long as a short trial lasts. */
static void on_both_sides(void *(*work)(void *))
{
    pthread_t other;
    if (pthread_create(&other, NULL, work, &sides[1]))
        errx(1, "cannot start a thread");
    work(&sides[0]);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: generator PLAN DEVICE DEVICE [name=value ...]");
    for (int i = 4; i < argc; i++)
        read_option(argv[i]);
    if (streams < 1 || streams > MAX_STREAMS)
        errx(2, "streams must be from 1 to %d", MAX_STREAMS);
    read_plan(argv[1]);
    for (int i = 0; i < 2; i++)
        sides[i].device = argv[2 + i];
    on_both_sides(open_side);
    memset(pending, 0, sizeof pending);
    /* A controller on this core must not delay the schedule. Where that is refused, the trial shows it. */
    if (urgent)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    prctl(PR_SET_TIMERSLACK, 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    gauge_start(&switch_gauge);
    gauge_start(&controller_gauge);
    play();
    report(since(cpu_before, read_clock(CLOCK_THREAD_CPUTIME_ID)));
    on_both_sides(close_side);
    return 0;
}
