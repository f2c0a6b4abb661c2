/* One switch, as Python sees it. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

/* Queue bounds, in bytes. Answers to packet-outs get extra room, so a flood cannot crowd them out. */
enum { PACKET_OUT_QUEUE = 1 << 20, PACKET_IN_QUEUE = 2 << 20, PACKET_IN_QUEUE_FOR_ANSWERS = 6 << 20 };

static u64 monotonic_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (u64)now.tv_sec * 1000000 + (u64)now.tv_nsec / 1000;
}

static u8 *reserve_output(struct context *context, u64 size)
{
    return frames_reserve(&((struct engine *)context)->output, size);
}

static void emit(struct context *context, u64 port, u64 size, u64 priority)
{
    struct engine *engine = (struct engine *)context;
    frames_add(&engine->output, port, size, engine->bundle, priority);
}

EXPORT struct engine *engine_new(u32 cpu_port, u64 seed, const u64 *clock)
{
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return NULL;
    engine->context = (struct context){.random = seed, .reserve = reserve_output, .emit = emit};
    engine->clock = clock;
    engine->started_at = monotonic_microseconds();
    engine->cpu_port = cpu_port;
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->commands_done, NULL);
    pthread_cond_init(&engine->packet_out_room, NULL);
    pthread_cond_init(&engine->packet_in_ready, NULL);
    return engine;
}

/* The forwarding thread must have stopped, and no other call may be under way. */
EXPORT void engine_free(struct engine *engine)
{
    for (u32 i = 0; i < engine->port_count; i++)
        port_close(&engine->ports[i]);
    free(engine->output.data);
    free(engine->packet_outs.data);
    free(engine->packet_ins.data);
    free(engine);
}

EXPORT struct pipeline **engine_pipeline(struct engine *engine) { return &engine->context.pipeline; }

/* Returns NULL and sets errno on failure. */
EXPORT struct port *engine_add_port(struct engine *engine, u32 number, u32 mark)
{
    struct port port = {.number = number, .socket = -1};
    int error = engine->port_count < MAX_PORTS ? port_open(&port, mark) : EMFILE;
    if (error) {
        port_close(&port);
        errno = error;
        return NULL;
    }
    engine->ports[engine->port_count] = port;
    return &engine->ports[engine->port_count++];
}

/* Returns 0 or an errno. */
EXPORT int engine_capture(struct port *port, const char *received, const char *sent)
{
    return (port->capture_in = capture_open(received)) && (port->capture_out = capture_open(sent)) ? 0 : errno;
}

/* Once for each batch, after its first frame has arrived. */
void engine_read_clock(struct engine *engine)
{
    engine->real_time = monotonic_microseconds() - engine->started_at;
}

void engine_process(struct engine *engine, u32 port, const u8 *frame, u64 length, struct bundle bundle)
{
    struct context *context = &engine->context;
    if (!context->pipeline)
        return;
#ifdef SANITIZE
    /* In a block of its own, so that reading past either end is caught. */
    u8 *copy = malloc(length);
    frame = memcpy(copy, frame, length);
#endif
    context->frame = frame;
    context->length = length;
    context->segments = 1;
    context->wire_length = length;
    context->port = port;
    context->segments = bundle_segments(bundle);
    context->excess = bundle_excess(bundle);
    context->wire_length = length + (context->segments - 1) * (length - bundle.ip_length + bundle.headers);
    engine->bundle = bundle;
    context->now = engine->clock ? *engine->clock : engine->real_time;
    context->pipeline->process(context);
#ifdef SANITIZE
    free(copy);
#endif
}

struct publisher {
    struct engine *engine;
    u64 limit;
};

static void queue_packet_in(void *taker, const u8 *frame, u64 length)
{
    const struct publisher *publisher = taker;
    struct engine *engine = publisher->engine;
    int wanted = engine->listener && engine->packet_ins.used < publisher->limit;
    if (!wanted || !frames_copy(&engine->packet_ins, engine->cpu_port, frame, length))
        engine->packet_in_drops++;
}

/* Queues the output that is for the CPU port. A full queue drops: forwarding never waits for a client. */
void engine_publish(struct engine *engine, int answers)
{
    struct publisher publisher = {engine, answers ? PACKET_IN_QUEUE_FOR_ANSWERS : PACKET_IN_QUEUE};
    int locked = 0;
    EACH_FRAME(frame, &engine->output) {
        if (frame->port != engine->cpu_port)
            continue;
        if (!locked++)
            pthread_mutex_lock(&engine->lock);
        if (offload_refit(frame))
            offload_cut(frame->bundle, frame->bytes, frame->length, engine->segment, queue_packet_in, &publisher);
        else
            engine->packet_in_drops += bundle_segments(frame->bundle);
    }
    if (locked) {
        pthread_mutex_unlock(&engine->lock);
        pthread_cond_broadcast(&engine->packet_in_ready);
    }
}

/* For an engine without a thread. The result lasts until the next call. */
EXPORT const struct frames *engine_inject(struct engine *engine, u32 port, const u8 *frame, u64 length)
{
    engine->output.used = 0;
    engine->context.counted.total = 0;
    engine_read_clock(engine);
    engine_process(engine, port, frame, length, NO_BUNDLE);
    engine_publish(engine, port == engine->cpu_port);
    return &engine->output;
}

/* What the frame that was injected last has counted. */
EXPORT const struct counted *engine_counted(struct engine *engine) { return &engine->context.counted; }

/* Runs commands and waits for them. One call at a time. */
EXPORT void engine_execute(struct engine *engine, u8 *commands, u64 size)
{
    u8 *end = commands + size;
    while (!engine->threaded && commands < end)
        commands = commands_run(commands, end);
    if (commands == end)
        return;
    pthread_mutex_lock(&engine->lock);
    engine->commands = commands;
    engine->commands_end = end;
    pthread_mutex_unlock(&engine->lock);
    forwarder_wake(engine);
    pthread_mutex_lock(&engine->lock);
    while (engine->commands)
        pthread_cond_wait(&engine->commands_done, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
}

/* For an engine with a thread. Waits while the queue is full, so that no packet-out is lost. */
EXPORT void engine_packet_out(struct engine *engine, const u8 *frame, u64 length)
{
    pthread_mutex_lock(&engine->lock);
    while (engine->packet_outs.used >= PACKET_OUT_QUEUE && !engine->stopping)
        pthread_cond_wait(&engine->packet_out_room, &engine->lock);
    frames_copy(&engine->packet_outs, engine->cpu_port, frame, length);
    pthread_mutex_unlock(&engine->lock);
    forwarder_wake(engine);
}

/* Names who may take packet-ins, and sends any earlier listener away. With nobody, the queue is emptied. */
EXPORT void engine_listen(struct engine *engine, u64 listener)
{
    pthread_mutex_lock(&engine->lock);
    engine->listener = listener;
    if (!listener)
        engine->packet_ins.used = 0;
    pthread_mutex_unlock(&engine->lock);
    pthread_cond_broadcast(&engine->packet_in_ready);
}

/* Waits for packet-ins and takes them all. The caller frees `taken->data`. */
EXPORT void engine_take(struct engine *engine, u64 listener, struct frames *taken)
{
    pthread_mutex_lock(&engine->lock);
    while (engine->listener == listener && !engine->packet_ins.used)
        pthread_cond_wait(&engine->packet_in_ready, &engine->lock);
    if (engine->listener == listener)
        frames_swap(&engine->packet_ins, taken);
    pthread_mutex_unlock(&engine->lock);
}

EXPORT void engine_release(struct frames *taken) { free(taken->data); }

EXPORT u64 engine_packet_in_drops(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    u64 drops = engine->packet_in_drops;
    pthread_mutex_unlock(&engine->lock);
    return drops;
}
