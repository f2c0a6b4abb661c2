/* The forwarding thread. Each round gives a bounded turn to every port, to packet-outs and to commands. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "runtime.h"

enum { NAP_MILLISECONDS = 200 }; /* a ring that is stuck wakes nobody */

/* What the thread has taken over from the control plane and not yet finished. */
struct mail {
    struct frames packet_outs;
    struct frame *packet_out;
    u8 *commands, *commands_end;
};

/* The thread sets `sleeping` and then reads `has_mail`; this does the reverse. So one sees the other. */
void forwarder_wake(struct engine *engine)
{
    engine->has_mail = 1;
    if (atomic_exchange(&engine->sleeping, 0))
        eventfd_write(engine->wakeup, 1);
}

/* Ports first: when the answer to a packet-out arrives, every earlier frame has left. */
static void flush(struct engine *engine, int answers)
{
    for (u32 i = 0; i < engine->port_count; i++)
        port_send(&engine->ports[i], engine);
    engine_publish(engine, answers);
    engine->output.used = 0;
}

static void collect(struct engine *engine, struct mail *mail)
{
    engine->has_mail = 0;
    pthread_mutex_lock(&engine->lock);
    if (!mail->commands) {
        mail->commands = engine->commands;
        mail->commands_end = engine->commands_end;
    }
    if (!mail->packet_out) {
        mail->packet_outs.used = 0;
        frames_swap(&mail->packet_outs, &engine->packet_outs);
        mail->packet_out = frame_at(&mail->packet_outs, 0);
        pthread_cond_broadcast(&engine->packet_out_room);
    } else if (engine->packet_outs.used) {
        engine->has_mail = 1;
    }
    pthread_mutex_unlock(&engine->lock);
}

static void serve_packet_outs(struct engine *engine, struct mail *mail)
{
    engine_read_clock(engine);
    for (int count = 0; mail->packet_out && count < BATCH; count++) {
        const struct frame *frame = mail->packet_out;
        engine_process(engine, engine->cpu_port, frame->bytes, frame->length, frame->bundle);
        mail->packet_out = frame_after(&mail->packet_outs, frame);
    }
    flush(engine, 1);
}

static void serve_commands(struct engine *engine, struct mail *mail)
{
    mail->commands = commands_run(mail->commands, mail->commands_end);
    if (mail->commands < mail->commands_end)
        return;
    pthread_mutex_lock(&engine->lock);
    engine->commands = mail->commands = NULL;
    pthread_mutex_unlock(&engine->lock);
    pthread_cond_signal(&engine->commands_done);
}

static unsigned serve_ports(struct engine *engine)
{
    unsigned total = 0;
    for (u32 i = 0; i < engine->port_count; i++) {
        unsigned count = port_receive(&engine->ports[i], engine);
        if (count)
            flush(engine, 0);
        total += count;
    }
    return total;
}

static void sleep_until_needed(struct engine *engine)
{
    struct pollfd watched[MAX_PORTS + 1];
    u32 count = engine->port_count;
    for (u32 i = 0; i < count; i++)
        watched[i] = (struct pollfd){.fd = engine->ports[i].socket, .events = POLLIN};
    watched[count] = (struct pollfd){.fd = engine->wakeup, .events = POLLIN};
    engine->sleeping = 1;
    if (!engine->has_mail && !engine->stopping)
        poll(watched, count + 1, NAP_MILLISECONDS);
    engine->sleeping = 0;
    for (u32 i = 0; i < count; i++)
        if (watched[i].revents & POLLERR)
            port_clear_error(&engine->ports[i]);
    if (watched[count].revents)
        eventfd_read(engine->wakeup, &(eventfd_t){0});
}

static void *forward(void *argument)
{
    struct engine *engine = argument;
    struct mail mail = {0};
    while (!engine->stopping) {
        if (engine->has_mail)
            collect(engine, &mail);
        if (mail.commands)
            serve_commands(engine, &mail);
        if (mail.packet_out)
            serve_packet_outs(engine, &mail);
        if (!serve_ports(engine) && !mail.commands && !mail.packet_out)
            sleep_until_needed(engine);
    }
    free(mail.packet_outs.data);
    return NULL;
}

/* Returns 0 or an errno. */
EXPORT int forwarder_start(struct engine *engine)
{
    engine->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (engine->wakeup < 0)
        return errno;
    int error = pthread_create(&engine->thread, NULL, forward, engine);
    if (error) {
        close(engine->wakeup);
        return error;
    }
    pthread_setname_np(engine->thread, "forwarder");
    engine->threaded = 1;
    return 0;
}

/* No commands may be under way. */
EXPORT void forwarder_stop(struct engine *engine)
{
    if (!engine->threaded)
        return;
    engine->stopping = 1;
    forwarder_wake(engine);
    pthread_join(engine->thread, NULL);
    engine->threaded = 0;
    close(engine->wakeup);
    pthread_mutex_lock(&engine->lock);
    pthread_cond_broadcast(&engine->packet_out_room);
    pthread_mutex_unlock(&engine->lock);
}
