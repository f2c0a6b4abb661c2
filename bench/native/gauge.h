/* Tells how fast a core runs during a trial. A virtual core's speed depends on what its host's other guests do.
 *
 * A thread on that core times a fixed piece of work every 5 ms, which takes about 1% of the core. The work is
 * text formatting, because a plain arithmetic loop suffers far less from a busy neighbor than a firewall does. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { GAUGE_ROUNDS = 60, GAUGE_PAUSE_NS = 5000000 };
static _Atomic enum { GAUGES_WAIT, GAUGES_COUNT, GAUGES_STOP } gauges_do;

struct gauge {
    double core; /* negative for none */
    pthread_t thread;
    double sum, readings;
};

static void gauge_work(void)
{
    char text[64];
    for (long i = 0, number = 1; i < GAUGE_ROUNDS; i++) {
        snprintf(text, sizeof text, "%ld %lx %s", i * 7919, number, "p4pf");
        number = strtol(text, NULL, 10);
    }
}

/* The first run is not timed, or the reading would depend on what the subject has left in the caches. */
static double gauge_rounds_a_millisecond(void)
{
    struct timespec before, after;
    gauge_work();
    clock_gettime(CLOCK_MONOTONIC, &before);
    gauge_work();
    clock_gettime(CLOCK_MONOTONIC, &after);
    return GAUGE_ROUNDS / ((double)(after.tv_sec - before.tv_sec) * 1e3 + (double)(after.tv_nsec - before.tv_nsec) / 1e6);
}

static void *gauge_run(void *argument)
{
    struct gauge *gauge = argument;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET((size_t)gauge->core, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores))
        err(1, "gauge on core %.0f", gauge->core);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2});
    while (gauges_do != GAUGES_STOP) {
        nanosleep(&(struct timespec){.tv_nsec = GAUGE_PAUSE_NS}, NULL);
        if (gauges_do == GAUGES_COUNT) {
            gauge->sum += gauge_rounds_a_millisecond();
            gauge->readings++;
        }
    }
    return NULL;
}

static void gauge_start(struct gauge *gauge)
{
    if (gauge->core >= 0 && pthread_create(&gauge->thread, NULL, gauge_run, gauge))
        errx(1, "cannot start a thread");
}

/* Stops all gauges, and returns this one's mean reading, or 0 if it has none. */
static double gauge_read(struct gauge *gauge)
{
    gauges_do = GAUGES_STOP;
    if (gauge->core >= 0)
        pthread_join(gauge->thread, NULL);
    return gauge->readings ? gauge->sum / gauge->readings : 0;
}
