// Programs that are each in one kind of trouble, until they are killed.
//
//   trouble hog MB       holds so many megabytes, and sleeps
//   trouble mutex T      T threads take turns with one mutex
//   trouble pool T       T threads wait for work that never comes, and half of them look every 10 ms
//   trouble writer FILE  writes 64 KiB at a time, and waits for the disk after each
//   trouble spinner      wants a whole CPU
//   trouble transfer FILE  for each byte of input: writes 4 MiB, reads it from the disk, and answers
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static void *take_turns(void *unused) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (;;) {
        pthread_mutex_lock(&lock);
        spin(100000);
        usleep(500);
        pthread_mutex_unlock(&lock);
        usleep(100);
    }
    return unused;
}

static void *wait_for_work(void *polls) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (struct timespec due;; pthread_cond_timedwait(&work, &lock, &due)) {
        clock_gettime(CLOCK_REALTIME, &due);
        long nanoseconds = due.tv_nsec + (polls ? 10000000L : 3600000000000L);
        due = (struct timespec){due.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    }
    return polls;
}

static int transfer(const char *path) {
    static char block[4 << 20];
    int file = open(path, O_RDWR | O_CREAT, 0600);
    for (char byte; read(0, &byte, 1) == 1;) {
        if (pwrite(file, block, sizeof block, 0) < 0 || fsync(file)) return 1;
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
        if (pread(file, block, sizeof block, 0) < 0 || write(1, &byte, 1) < 0) return 1;
    }
    return 0;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    long number = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(mode, "hog")) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
        if (mmap(0, number * 1000000, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) return 1;
        for (;;) pause();
    } else if (!strcmp(mode, "mutex")) {
        pthread_t id;
        while (--number > 0) pthread_create(&id, 0, take_turns, 0);
        take_turns(0);
    } else if (!strcmp(mode, "pool")) {
        for (pthread_t id; --number > 0;) pthread_create(&id, 0, wait_for_work, (void *)(number % 2));
        wait_for_work(0);
    } else if (!strcmp(mode, "transfer") && argc > 2) {
        return transfer(argv[2]);
    } else if (!strcmp(mode, "writer") && argc > 2) {
        static char block[1 << 16];
        int file = open(argv[2], O_WRONLY | O_CREAT | O_DSYNC, 0600);
        for (long at = 0; pwrite(file, block, sizeof block, at % 64 * sizeof block) > 0; at++) {}
        perror(argv[2]);
        return 1;
    }
    while (!strcmp(mode, "spinner")) spin(1000000);
    fputs("usage: see the top of trouble.c\n", stderr);
    return 2;
}
