// Takes page faults in the ways that counting tools get wrong.
//
//   lives LIFE
//
// It waits for the end of its standard input, works, rests for 0.4 s and exits. A named life takes
// 20,000 faults in about 2 s:
//
//   plain          in the main thread
//   threads        in 200 threads, one after another
//   children       three times as many, in 200 child processes, one after another
//   execs          the same, and each child runs this program anew
//   switches       while two processes pass a byte back and forth 100,000 times
//   undumpable     after prctl(PR_SET_DUMPABLE, 0), as key agents do
//   daemon         in a grandchild, after the first process has exited
//   thread-exec    half before and half after an exec from a second thread
//   leader-exits   in a second thread, after the first has exited
//
// A LIFE that starts with a colon is a tree of tasks, whose root outlives all the others:
//
//   w  takes 100 faults          t(...)  starts a thread       e  execs, and goes on
//   s  sleeps for 30 ms          f(...)  forks a child         x  the same, from a new thread
//                                o(...)  forks a child that it never waits for
//
// A task waits for its threads and children before it execs or ends. A thread does not exec.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 200, PAGES = 100, MAX_STARTED = 64 };
// Every task of a tree holds the write end of this pipe, so the root sees the last one exit.
enum { TREE_READ = 20, TREE_WRITE = 21 };
static char *self;
static int is_root;

static void step(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(0, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < PAGES; i++) ((volatile char *)pages)[i * page] = 1;
    munmap(pages, PAGES * page);
}

static void rest(void) { usleep(400000); }

static void repeat(void (*work)(void), int steps) {
    for (int i = 0; i < steps; i++) {
        work();
        usleep(10000);
    }
}

static pthread_t start_thread(void *(*work)(void *), const void *argument) {
    pthread_t id;
    if (pthread_create(&id, 0, work, (void *)argument)) _exit(1);
    return id;
}

// The program starts again at one of the places that main knows.
static void run_anew(const char *place, const char *tree) {
    execlp(self, self, place, tree, NULL);
    _exit(1);
}

static void *one_step(void *unused) {
    step();
    return unused;
}

static void step_in_thread(void) { pthread_join(start_thread(one_step, 0), 0); }

// A child also takes faults on the C library and its stack, a few more or fewer with each run's
// random addresses. Its own faults have to outweigh that.
static void work_of_child(void) {
    for (int i = 0; i < 3; i++) step();
}

static void step_in_child(void) {
    if (!fork()) {
        work_of_child();
        _exit(0);
    }
    wait(0);
}

static void step_after_exec(void) {
    if (!fork()) run_anew("-child", 0);
    wait(0);
}

static void *all_steps(void *unused) {
    repeat(step, STEPS);
    rest();
    return unused;
}

static void *exec_halfway(void *unused) {
    repeat(step, STEPS / 2);
    run_anew("-second-half", 0);
    return unused;
}

static void ping_pong(void) {
    int there[2], back[2];
    char byte = 0;
    if (pipe(there) || pipe(back)) _exit(1);
    struct timespec earliest_end;
    clock_gettime(CLOCK_MONOTONIC, &earliest_end);
    earliest_end.tv_sec += 1;
    int is_parent = fork();
    for (int i = 0; i < 100000; i++) {
        if (is_parent && write(there[1], &byte, 1) != 1) _exit(1);
        if (read(is_parent ? back[0] : there[0], &byte, 1) != 1) _exit(1);
        if (!is_parent && write(back[1], &byte, 1) != 1) _exit(1);
        if (is_parent && i % 500 == 0) step();
    }
    // On one CPU this can be over before a stopped pmtop goes on, and then /proc has nothing left.
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &earliest_end, 0);
    if (!is_parent) _exit(0);
    wait(0);
}

static void *exec_rest_of_tree(void *tree) {
    step();
    run_anew(is_root ? "-root" : "-branch", tree);
    return 0;
}

// The closing parenthesis of the opening one at `open`.
static const char *closing(const char *open) {
    for (int depth = 0;; open++) {
        depth += (*open == '(') - (*open == ')');
        if (!depth) return open;
    }
}

// Runs a tree's steps up to its end, or to a parenthesis that it did not open.
static void *run_tree(void *tree) {
    pthread_t threads[MAX_STARTED];
    pid_t children[MAX_STARTED], child;
    int thread_count = 0, child_count = 0;
    const char *at = tree;
    for (; *at && !strchr(")ex", *at); at++) {
        if (*at == 'w') {
            step();
        } else if (*at == 's') {
            usleep(30000);
        } else if (*at == 't') {
            threads[thread_count++] = start_thread(run_tree, at + 2);
        } else if (!(child = fork())) {
            is_root = 0;
            run_tree((void *)(at + 2));
            _exit(0);
        } else if (*at == 'f') {
            children[child_count++] = child;
        }
        if (at[1] == '(') at = closing(at + 1);
    }
    while (thread_count) pthread_join(threads[--thread_count], 0);
    while (child_count) waitpid(children[--child_count], 0, 0);
    if (*at == 'e') exec_rest_of_tree((void *)(at + 1));
    if (*at == 'x') pthread_join(start_thread(exec_rest_of_tree, at + 1), 0);
    return 0;
}

static void run_root(char *tree) {
    char byte;
    is_root = 1;
    run_tree(tree);
    close(TREE_WRITE);
    while (read(TREE_READ, &byte, 1) > 0) {}
}

int main(int argc, char **argv) {
    const char *life = argc > 1 ? argv[1] : "";
    int ends[2];
    char byte;
    self = argv[0];
#define IS(name) (!strcmp(life, name))
    if (IS("-child")) return work_of_child(), 0;
    if (IS("-branch")) return run_tree(argv[2]), 0;
    if (IS("undumpable")) prctl(PR_SET_DUMPABLE, 0);
    if (*life != '-') {
        if (write(1, "ready\n", 6) != 6) return 1;
        while (read(0, &byte, 1) > 0) {}
    }
    if (IS("plain") || IS("undumpable")) {
        repeat(step, STEPS);
    } else if (IS("threads")) {
        repeat(step_in_thread, STEPS);
    } else if (IS("children")) {
        repeat(step_in_child, STEPS);
    } else if (IS("execs")) {
        repeat(step_after_exec, STEPS);
    } else if (IS("switches")) {
        ping_pong();
    } else if (IS("daemon")) {
        if (fork() || (setsid(), fork())) _exit(0);
        repeat(step, STEPS);
    } else if (IS("thread-exec")) {
        pthread_join(start_thread(exec_halfway, 0), 0);
    } else if (IS("-second-half")) {
        repeat(step, STEPS / 2);
    } else if (IS("leader-exits")) {
        start_thread(all_steps, 0);
        pthread_exit(0);
    } else if (*life == ':') {
        if (pipe(ends) || dup2(ends[0], TREE_READ) < 0 || dup2(ends[1], TREE_WRITE) < 0) return 1;
        close(ends[1]);
        run_root(argv[1] + 1);
    } else if (IS("-root")) {
        run_root(argv[2]);
    } else {
        fputs("usage: see the top of lives.c\n", stderr);
        return 2;
    }
    rest();
    return 0;
}
