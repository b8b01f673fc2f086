// Marked programs whose counts are known in advance. examples/regions.rs has the first in Rust.
//
//   marked threads       4 threads take 5,000 faults each in regions, and 20,000 each outside
//   marked watched       4 threads write 1,000 times each to WATCHED in a region
//   marked forked        the same in a child, forked from a parent that has marked "before"
//   marked exits         100 faults in "done", then exit(43) inside "open"
//   marked crashes       the same, but killed by SIGKILL
//   marked shapes        regions that nest, overlap, recurse and are left unbalanced
//   marked names N       N regions, each with a name of its own
//   marked sleeps N      N short sleeps in a region
//   marked calls N       N calls of lookup(), each taking 10 faults, in a region, and N outside
//   marked churn N       N threads in turn, each calling lookup() and marking once; fails if descriptors pile up
//   marked relay N       N times a call of lookup(), then one in a child and one in a thread
//   marked closes        marks, closes all descriptors, opens files, marks and forks; fails if a file is touched
//   marked spin N        2*N instructions in a region, and 4*N outside
#define _GNU_SOURCE
#include <signal.h>
#include <sys/wait.h>

#include "pmtop.h"

#define WATCHED ((volatile int *)0x10000000)

#include "spin.h"

static void fault(long count) {
    long page = sysconf(_SC_PAGESIZE);
    char *memory = (char *)mmap(0, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (count--) *(volatile char *)memory = 1, madvise(memory, page, MADV_DONTNEED);
    munmap(memory, page);
}

static void fault_in(const char *name, long count) {
    pmtop_start_named(name);
    fault(count);
    pmtop_stop_named(name);
}

__attribute__((noinline)) void lookup(void) { fault(10); }

static void *faults_in_regions(void *unused) {
    for (int i = 0; i < 5; i++) {
        fault(4000);
        pmtop_start();
        fault(1000);
        pmtop_stop();
    }
    return unused;
}

static void *writes_in_region(void *unused) {
    *WATCHED = 0;
    pmtop_start();
    for (int i = 0; i < 1000; i++) *WATCHED = i;
    pmtop_stop();
    *WATCHED = 0;
    return unused;
}

static void *marks_once(void *unused) {
    lookup();
    fault_in("once", 1);
    return unused;
}

// The main thread is one of them, so that a forked child uses the thread that it inherited.
static void on_four_threads(void *(*work)(void *)) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, 0);
    work(0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}

static void recurse(int depth) {
    pmtop_start_named("recursive");
    fault(1000);
    if (depth > 1) recurse(depth - 1);
    pmtop_stop_named("recursive");
}

static void shapes(void) {
    pmtop_start_named("outer"), fault(1000), fault_in("inner", 2000), pmtop_stop_named("outer");
    pmtop_start_named("left"), fault(1000), pmtop_start_named("right"), fault(2000);
    pmtop_stop_named("left"), fault(4000), pmtop_stop_named("right");
    recurse(5);
    pmtop_stop_named("stray");
    for (int i = 0; i < 100; i++) pmtop_start_named("leaky"), fault(10), fault_in("leaky", 50);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    long n = argc > 2 ? atol(argv[2]) : 0;
    mmap((void *)WATCHED, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    fault(1);
    if (!strcmp(mode, "threads")) {
        on_four_threads(faults_in_regions);
    } else if (!strcmp(mode, "watched")) {
        on_four_threads(writes_in_region);
    } else if (!strcmp(mode, "forked")) {
        fault_in("before", 1);
        if (!fork()) on_four_threads(writes_in_region), _exit(0);
        wait(0);
    } else if (!strcmp(mode, "exits") || !strcmp(mode, "crashes")) {
        pmtop_start_named("open");
        fault(500);
        fault_in("done", 100);
        if (!strcmp(mode, "crashes")) raise(SIGKILL);
        exit(43);
    } else if (!strcmp(mode, "shapes")) {
        shapes();
    } else if (!strcmp(mode, "names")) {
        char name[32];
        for (long i = 0; i < n; i++) snprintf(name, sizeof name, "=\033[2J,\"%ld", i), fault_in(name, 1);
    } else if (!strcmp(mode, "sleeps")) {
        pmtop_start();
        while (n--) usleep(1000);
        pmtop_stop();
    } else if (!strcmp(mode, "calls")) {
        for (long i = 0; i < n; i++) lookup(), pmtop_start(), lookup(), pmtop_stop();
    } else if (!strcmp(mode, "churn")) {
        pthread_t thread;
        while (n--) pthread_create(&thread, 0, marks_once, 0), pthread_join(thread, 0);
        return fcntl(64, F_GETFD) != -1;
    } else if (!strcmp(mode, "relay")) {
        pthread_t thread;
        while (n--) {
            lookup();
            if (!fork()) lookup(), _exit(0);
            wait(0);
            pthread_create(&thread, 0, marks_once, 0), pthread_join(thread, 0);
        }
    } else if (!strcmp(mode, "closes")) {
        int status;
        fault_in("default", 10);
        for (int file = 3; file < 20; file++) close(file), open("/proc/self/exe", O_RDONLY);
        fault_in("default", 10);
        if (fork()) return wait(&status), status != 0;
        for (int file = 3; file < 20; file++)
            if (lseek(file, 0, SEEK_CUR) != 0) return 1;
    } else if (!strcmp(mode, "spin")) {
        spin(n), pmtop_start(), spin(n), pmtop_stop(), spin(n);
    } else {
        fputs("usage: see the top of marked.c\n", stderr);
        return 2;
    }
    return 0;
}
