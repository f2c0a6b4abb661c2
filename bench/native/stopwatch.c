/* Preloaded into BMv2, which has no primitive that reads a clock. A mark in the program is the expression
 * `site % MARK`. BMv2 hands that to GMP, and so to this file, which notes the time since the thread's last mark.
 * bench/stopwatch.py places the marks, and reads the laps from the file that P4PF_STOPWATCH names. */

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MARK 0x70347066

/* GMP's mpz_t, whose layout is part of its ABI. */
struct number {
    int allocated, size;
    unsigned long *limbs;
};

struct ring {
    uint32_t count, capacity;
    struct lap {
        uint32_t from, to, nanoseconds;
    } laps[];
};

typedef void remainder_t(struct number *, const struct number *, const struct number *);

static struct ring *ring;

__attribute__((constructor)) static void open_ring(void)
{
    const char *path = getenv("P4PF_STOPWATCH");
    int file = path ? open(path, O_RDWR) : -1;
    ring = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    if (ring == MAP_FAILED) {
        perror("stopwatch: P4PF_STOPWATCH");
        exit(1);
    }
    close(file);
}

void __gmpz_tdiv_r(struct number *result, const struct number *site, const struct number *divisor)
{
    static __thread __attribute__((tls_model("initial-exec"))) uint32_t last_site, last_time;
    if (divisor->size != 1 || divisor->limbs[0] != MARK || site->size != 1) {
        ((remainder_t *)dlsym(RTLD_NEXT, "__gmpz_tdiv_r"))(result, site, divisor);
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint32_t time = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
    uint32_t place = __atomic_fetch_add(&ring->count, 1, __ATOMIC_RELAXED) & (ring->capacity - 1);
    ring->laps[place] = (struct lap){last_site, site->limbs[0], time - last_time};
    last_site = site->limbs[0];
    last_time = time;
    result->size = 0;
}
