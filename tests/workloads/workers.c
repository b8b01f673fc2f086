// Threads that take page faults on command. Each line of standard input is answered with a line
// on standard output once its work is done:
//
//   start      start a worker, which waits
//   work N     every worker takes N faults
//   brief T N  T threads in turn are born, take N faults each and end
//   churn      from now on threads are born and end without pause, with no faults of their own
//   rally N    bounce a byte N times between two threads on one CPU
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_WORKERS = 256 };
static sem_t orders[MOST_WORKERS], done;
static long amount;
static int there[2], back[2];

static void *fault(void *unused) {
    long page = sysconf(_SC_PAGESIZE), bytes = amount * page;
    volatile char *pages = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, bytes, MADV_NOHUGEPAGE);
    for (long at = 0; at < bytes; at += page) pages[at] = 1;
    munmap((void *)pages, bytes);
    return unused;
}

static void *worker(void *order) {
    for (;; fault(0)) sem_post(&done), sem_wait(order);
    return 0;
}

static void *nothing(void *unused) { return unused; }

static void run_thread(void *(*body)(void *)) {
    pthread_t id;
    if (!pthread_create(&id, 0, body, 0)) pthread_join(id, 0);
}

static void *churn(void *unused) {
    for (;;) run_thread(nothing);
    return unused;
}

static void *echo(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {}
    return unused;
}

static void rally(long times) {
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    pthread_t id;
    if (pipe(there) || pipe(back) || pthread_create(&id, 0, echo, 0)) return;
    for (char byte = 0; times-- && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;) {}
    close(there[1]);
    pthread_join(id, 0);
}

int main(void) {
    long workers = 0, count;
    pthread_t id;
    for (char line[64]; fgets(line, sizeof line, stdin); puts("done"), fflush(stdout)) {
        if (!strcmp(line, "start\n") && workers < MOST_WORKERS) {
            pthread_create(&id, 0, worker, &orders[workers++]);
            sem_wait(&done);
        } else if (sscanf(line, "work %ld", &amount) == 1) {
            for (long index = 0; index < workers; index++) sem_post(&orders[index]), sem_wait(&done);
        } else if (sscanf(line, "brief %ld %ld", &count, &amount) == 2) {
            while (count--) run_thread(fault);
        } else if (!strcmp(line, "churn\n")) {
            pthread_create(&id, 0, churn, 0);
        } else if (sscanf(line, "rally %ld", &count) == 1) {
            rally(count);
        } else {
            return 2;
        }
    }
    return 0;
}
