// Waits in known ways, until it is killed.
//
//   waits mixed   30 ms on a futex, 20 ms in state D and 50 ms asleep, over and over
//   waits late    30 ms on a futex, 30 ms behind a child that has its CPU and 40 ms asleep
//   waits stuck   in state D
//   waits locked  on a futex
//   waits never   not at all, so that it keeps its CPU from every ordinary task
//
// A parent is in state D until the child of its vfork has ended.
#define _GNU_SOURCE
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct timespec deadline;

static void advance(long milliseconds) {
    long nanoseconds = deadline.tv_nsec + milliseconds * 1000000;
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
}

static void asleep(long milliseconds) {
    advance(milliseconds);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, 0);
}

static void on_futex(long milliseconds) {
    int word = 0;
    advance(milliseconds);
    syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, &deadline, 0, FUTEX_BITSET_MATCH_ANY);
}

static void in_state_d(long milliseconds) {
    if (vfork()) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    asleep(milliseconds);
    _exit(0);
}

// The child takes the CPU from 20 to 60 ms into each round.
static void start_rival(void) {
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    if (fork()) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "rival");
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){2});
    for (struct timespec now;; advance(40)) {
        asleep(20);
        advance(40);
        do clock_gettime(CLOCK_MONOTONIC, &now);
        while (now.tv_sec < deadline.tv_sec || (now.tv_sec == deadline.tv_sec && now.tv_nsec < deadline.tv_nsec));
    }
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    // Where it is allowed, so that no other work delays a wakeup.
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    signal(SIGCHLD, SIG_IGN);
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    while (!strcmp(mode, "mixed")) on_futex(30), in_state_d(20), asleep(50);
    if (!strcmp(mode, "late")) start_rival();
    while (!strcmp(mode, "late")) on_futex(30), asleep(70);
    while (!strcmp(mode, "stuck")) in_state_d(3600000);
    while (!strcmp(mode, "locked")) on_futex(3600000);
    while (!strcmp(mode, "never")) {}
    fputs("usage: see the top of waits.c\n", stderr);
    return 2;
}
