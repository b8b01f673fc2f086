// Programs whose work lies in known functions.
//
//   functions alternate SECONDS    a few microseconds in `faulting`, then as long in `spinning`
//   functions calls SECONDS        `leaf` spins: three parts for `often` and one part for `seldom`
//   functions library SECONDS SO   loads SO, and spins in its `in_library`
//   functions jit SECONDS          spins in anonymous memory, and prints its address and length
//   functions clock SECONDS        reads the clock, which the vDSO serves
//   functions zeros SECONDS        reads /dev/zero, which is the kernel's work
//   functions children SECONDS     runs itself with `calls 0.01`, again and again
//   functions threads SECONDS      brief threads in turn: 50 faults in `faulting`, then 50 in `later`
//   functions overloads SECONDS    calls each of two C++ functions named `work` 100 times a second
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#ifndef LEAF
#define LEAF leaf
#endif
#define WHOLE __attribute__((noipa))

static volatile int returns;

WHOLE void faulting(volatile char *page) { *page = 1; }
WHOLE void later(volatile char *page) { *page = 2; }
WHOLE void spinning(void) { spin(10000); }
WHOLE void LEAF(unsigned long rounds) { spin(rounds); }
WHOLE void often(void) { LEAF(300000), returns++; }
WHOLE void seldom(void) { LEAF(100000), returns++; }
WHOLE void in_library(void) { spin(400000); }
WHOLE __attribute__((section("copied"))) void relocatable(void) { spin(400000); }
WHOLE void work_on_int(void) __asm__("_Z4worki"), work_on_double(void) __asm__("_Z4workd");
WHOLE void work_on_int(void) { spin(1000000); }
WHOLE void work_on_double(void) { spin(1000001); }
extern char __start_copied[], __stop_copied[];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *anonymous(size_t bytes, int protection) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE | protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *brief(void *unused) {
    size_t page = getpagesize();
    char *memory = anonymous(100 * page, 0);
    for (size_t at = 0; at < 100; at++) (at < 50 ? faulting : later)(memory + at * page);
    munmap(memory, 100 * page);
    return unused;
}

int main(int argc, char **argv) {
    const char *mode = argc > 2 ? argv[1] : "";
    double end = now() + (argc > 2 ? atof(argv[2]) : 0);
    if (!strcmp(mode, "alternate")) {
        size_t page = getpagesize(), bytes = 128 * page;
        char *memory = anonymous(bytes, 0);
        for (; now() < end; madvise(memory, bytes, MADV_DONTNEED))
            for (size_t at = 0; at < bytes; at += page) faulting(memory + at), spinning();
    } else if (!strcmp(mode, "calls")) {
        while (now() < end) often(), seldom();
#ifndef STATIC
    } else if (!strcmp(mode, "library") && argc > 3) {
        usleep(100000);
        void (*work)(void) = dlsym(dlopen(argv[3], RTLD_NOW), "in_library");
        while (now() < end) work();
#endif
    } else if (!strcmp(mode, "jit")) {
        size_t bytes = __stop_copied - __start_copied;
        char *code = memcpy(anonymous(bytes, PROT_EXEC), __start_copied, bytes);
        __builtin___clear_cache(code, code + bytes);
        printf("%lx %zx\n", (unsigned long)code, bytes);
        fflush(stdout);
        while (now() < end) ((void (*)(void))code)();
    } else if (!strcmp(mode, "clock")) {
        while (now() < end) continue;
    } else if (!strcmp(mode, "zeros")) {
        char *buffer = anonymous(1 << 20, 0);
        for (int zero = open("/dev/zero", O_RDONLY); now() < end;)
            if (read(zero, buffer, 1 << 20) < 0) return 1;
    } else if (!strcmp(mode, "threads")) {
        for (pthread_t thread; now() < end; pthread_join(thread, NULL)) pthread_create(&thread, NULL, brief, NULL);
    } else if (!strcmp(mode, "overloads")) {
        for (double due = now(); due < end; due += 0.01) {
            work_on_int(), work_on_double();
            while (now() < due) usleep(1000);
        }
    } else if (!strcmp(mode, "children")) {
        for (; now() < end; wait(NULL))
            if (!fork()) return execl(argv[0], argv[0], "calls", "0.01", NULL);
    } else {
        fputs("usage: see the top of functions.c\n", stderr);
        return 2;
    }
    return 0;
}
