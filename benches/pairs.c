// Prints the nanoseconds that a start and a stop take, as benches/stat.rs measures Rust's.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pmtop.h"

enum { ROUNDS = 15, PAIRS = 20000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    double costs[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double started = now();
        for (int pair = 0; pair < PAIRS; pair++) pmtop_start(), pmtop_stop();
        costs[round] = (now() - started) / PAIRS;
    }
    qsort(costs, ROUNDS, sizeof *costs, rising);
    printf("%f\n", costs[ROUNDS / 2]);
}
