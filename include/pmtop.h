/* pmtop.h: marks the code that `pmtop stat --region` counts. For C99 and C++, with GCC or Clang.
 *
 *     pmtop_start();                  pmtop_start_named("parse");
 *     work();                         parse();
 *     pmtop_stop();                   pmtop_stop_named("parse");
 *
 * In C++, `pmtop::Region region("parse");` stops at the end of its scope.
 *
 * There is nothing to link. Without pmtop each call is a load and a branch; with PMTOP_DISABLE
 * defined, or on systems other than Linux, it is nothing at all.
 *
 * A region counts the thread that started it, which must also stop it. Calls under one name add up
 * over all threads and child processes. Regions may nest, overlap and recurse. The calls leave
 * errno alone, and are not for signal handlers. Names that start with pmtop_r01_ are private.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef PMTOP_H
#define PMTOP_H

#if defined(__linux__) && !defined(PMTOP_DISABLE)

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Under names of our own, since a strict -std=c99 hides libc's declarations. */
extern long pmtop_r01_syscall(long number, ...) __asm__("syscall");
extern int pmtop_r01_clock(int clock, long time[2]) __asm__("clock_gettime");

/* The memory shared with pmtop. src/region/table.rs describes each field. */
enum {
    PMTOP_R01_COUNTERS = 64,
    PMTOP_R01_REGIONS = 256,
    PMTOP_R01_OPEN = 64,
    /* A reading: wall and busy time, five figures from getrusage, then three words a counter. */
    PMTOP_R01_CLOCKS = 7,
    PMTOP_R01_WORDS = PMTOP_R01_CLOCKS + 3 * PMTOP_R01_COUNTERS
};

struct pmtop_r01_counter {
    uint64_t attr[16], group;
    int64_t cpu;
    uint64_t user_only_flags, user_only, error;
    char path[512];
};

struct pmtop_r01_region {
    uint64_t hash, order, starts, calls, stray_stops;
    char name[128];
    uint64_t totals[PMTOP_R01_WORDS];
};

struct pmtop_r01_table {
    uint64_t magic, counter_count, wants_usage, region_count, refused;
    struct pmtop_r01_counter counters[PMTOP_R01_COUNTERS];
    struct pmtop_r01_region marked, regions[PMTOP_R01_REGIONS];
};

/* An open region. Each base is the reading at its start, plus what has been credited since. */
struct pmtop_r01_frame {
    struct pmtop_r01_region *region;
    uint64_t *own_base, *marked_base;
};

/* The frames' bases follow it in memory. */
struct pmtop_r01_thread {
    uint64_t now[PMTOP_R01_WORDS];
    size_t words, open, opened;
    /* The counters that did open. Only a group's leader has a size. */
    struct {
        int descriptor;
        uint64_t id;
        size_t index, group_size;
    } counters[PMTOP_R01_COUNTERS];
    struct pmtop_r01_frame frames[PMTOP_R01_OPEN];
};

struct pmtop_r01_process {
    int alone;
    pthread_once_t once;
    struct pmtop_r01_table *table;
    pthread_key_t key;
    void (*key_destructor)(void *);
};

/* Weak, so that all the files of a program share one of each. */
extern struct pmtop_r01_process pmtop_r01_state;
extern __thread struct pmtop_r01_thread *pmtop_r01_self;
__attribute__((weak, visibility("default"))) struct pmtop_r01_process pmtop_r01_state = {
    0, PTHREAD_ONCE_INIT, NULL, 0, NULL};
__attribute__((weak, visibility("default"))) __thread struct pmtop_r01_thread *pmtop_r01_self;

#define PMTOP_R01_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED)
#define PMTOP_R01_SET(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* The kernel's id of a counter, and 0 for any other descriptor. */
static inline uint64_t pmtop_r01_id(int descriptor) {
    uint64_t id = 0;
    ioctl(descriptor, _IOR('$', 7, uint64_t *), &id); /* PERF_EVENT_IOC_ID */
    return id;
}

/* A program that closes all its descriptors may then get their numbers for files of its own. */
static inline int pmtop_r01_is_ours(const struct pmtop_r01_thread *self, size_t counter) {
    return pmtop_r01_id(self->counters[counter].descriptor) == self->counters[counter].id;
}

static inline void pmtop_r01_end_thread(void *state) {
    struct pmtop_r01_thread *self = (struct pmtop_r01_thread *)state;
    for (size_t i = 0; self && i < self->opened; i++)
        if (pmtop_r01_is_ours(self, i)) close(self->counters[i].descriptor);
    free(self);
    pmtop_r01_self = NULL;
}

/* A forked child's copies of the descriptors still count the parent. */
static inline void pmtop_r01_after_fork(void) {
    pmtop_r01_end_thread(pmtop_r01_self);
    if (pmtop_r01_state.key_destructor) pthread_setspecific(pmtop_r01_state.key, NULL);
}

/* After dlclose, a thread that ends must not call into the library that is gone. */
__attribute__((destructor)) static void pmtop_r01_unload(void) {
    if (pmtop_r01_state.key_destructor != pmtop_r01_end_thread) return;
    PMTOP_R01_SET(pmtop_r01_state.key_destructor, NULL);
    pthread_key_delete(pmtop_r01_state.key);
}

static inline int pmtop_r01_is_table(const struct stat *file, const unsigned long long id[2]) {
    return file->st_dev == id[0] && file->st_ino == id[1] &&
           (size_t)file->st_size == sizeof(struct pmtop_r01_table);
}

static inline void *pmtop_r01_map(int descriptor) {
    return mmap(NULL, sizeof(struct pmtop_r01_table), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
}

static inline void pmtop_r01_attach(void) {
    /* A setuid program must not open events of its caller's choosing. */
    const char *place = getauxval(AT_SECURE) ? NULL : getenv("PMTOP_REGIONS");
    int number, holders[2];
    unsigned long long id[2];
    struct stat file;
    void *mapped = MAP_FAILED;
    struct pmtop_r01_table *table;
    if (!place || sscanf(place, "%d:%d:%llu:%llu", &number, &holders[1], &id[0], &id[1]) != 4) return;
    if (fstat(number, &file) == 0 && pmtop_r01_is_table(&file, id)) mapped = pmtop_r01_map(number);
    /* Something between pmtop and this program may have closed it, as Python's subprocess does. */
    holders[0] = getppid();
    for (int i = 0; i < 2 && mapped == MAP_FAILED; i++) {
        char path[48];
        int descriptor;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", holders[i], number);
        if (stat(path, &file) != 0 || !pmtop_r01_is_table(&file, id)) continue;
        if ((descriptor = open(path, O_RDWR)) < 0) continue;
        mapped = pmtop_r01_map(descriptor);
        close(descriptor);
    }
    table = (struct pmtop_r01_table *)mapped;
    if (mapped == MAP_FAILED || table->magic != UINT64_C(0x706d746f70723031)) return;
    /* Touched now, so that no region is charged for the table's own page faults. */
    for (size_t at = 0; at < sizeof *table; at += 4096) (void)((volatile char *)mapped)[at];
    if (pthread_key_create(&pmtop_r01_state.key, pmtop_r01_end_thread) == 0)
        pmtop_r01_state.key_destructor = pmtop_r01_end_thread;
    pthread_atfork(NULL, NULL, pmtop_r01_after_fork);
    pmtop_r01_state.table = table;
}

/* Gives a descriptor, or notes in the table why there is none. */
static inline int pmtop_r01_open(struct pmtop_r01_counter *counter, long leader) {
    const int flags = 5, config1 = 7;
    const long cpu = (long)counter->cpu, pid = cpu < 0 ? 0 : -1, close_on_exec = 8;
    uint64_t attr[16];
    long descriptor;
    int error;
    memcpy(attr, counter->attr, sizeof attr);
    if (counter->path[0]) attr[config1] = (uintptr_t)counter->path;
    if (leader < 0) attr[flags] |= 1; /* disabled */
    descriptor = pmtop_r01_syscall(SYS_perf_event_open, attr, pid, cpu, leader, close_on_exec);
    error = errno;
    if (descriptor < 0 && error == EACCES && counter->user_only_flags) {
        attr[flags] |= counter->user_only_flags;
        descriptor = pmtop_r01_syscall(SYS_perf_event_open, attr, pid, cpu, leader, close_on_exec);
        if (descriptor >= 0) PMTOP_R01_SET(counter->user_only, 1);
    }
    if (descriptor < 0) PMTOP_R01_SET(counter->error, (uint64_t)error);
    return (int)descriptor;
}

static inline void pmtop_r01_open_all(struct pmtop_r01_thread *self, size_t count) {
    struct pmtop_r01_counter *wanted = pmtop_r01_state.table->counters;
    size_t leader = 0;
    for (size_t i = 0; i < count; i++) {
        int joins = self->opened && wanted[self->counters[leader].index].group == wanted[i].group;
        int descriptor = pmtop_r01_open(&wanted[i], joins ? self->counters[leader].descriptor : -1);
        if (descriptor < 0) continue;
        if (!joins) leader = self->opened;
        self->counters[leader].group_size++;
        self->counters[self->opened].descriptor = descriptor;
        self->counters[self->opened].id = pmtop_r01_id(descriptor);
        self->counters[self->opened++].index = i;
    }
    /* A member that joins a running group may not count until the thread's next switch. */
    for (size_t i = 0; i < self->opened; i += self->counters[i].group_size)
        ioctl(self->counters[i].descriptor, _IO('$', 0), 0); /* PERF_EVENT_IOC_ENABLE */
}

/* This thread's state, or none if the program runs without pmtop. */
static inline struct pmtop_r01_thread *pmtop_r01_this_thread(void) {
    struct pmtop_r01_thread *self = pmtop_r01_self;
    size_t count, words, size;
    if (self) return self;
    pthread_once(&pmtop_r01_state.once, pmtop_r01_attach);
    if (!pmtop_r01_state.table) {
        PMTOP_R01_SET(pmtop_r01_state.alone, 1);
        return NULL;
    }
    count = (size_t)pmtop_r01_state.table->counter_count;
    if (count > PMTOP_R01_COUNTERS) return NULL;
    words = PMTOP_R01_CLOCKS + 3 * count;
    size = sizeof *self + 2 * PMTOP_R01_OPEN * words * sizeof(uint64_t);
    if (!(self = (struct pmtop_r01_thread *)calloc(1, size))) return NULL;
    for (size_t at = 0; at < size; at += 1024) ((volatile char *)self)[at] = 0;
    self->words = words;
    for (size_t i = 0; i < PMTOP_R01_OPEN; i++) {
        self->frames[i].own_base = (uint64_t *)(self + 1) + 2 * i * words;
        self->frames[i].marked_base = self->frames[i].own_base + words;
    }
    pmtop_r01_open_all(self, count);
    if (__atomic_load_n(&pmtop_r01_state.key_destructor, __ATOMIC_RELAXED))
        pthread_setspecific(pmtop_r01_state.key, self);
    return pmtop_r01_self = self;
}

/* A thread's event is enabled while the thread is on a CPU, which saves asking a clock. */
static inline int pmtop_r01_leader_times_thread(const struct pmtop_r01_thread *self) {
    return self->opened && pmtop_r01_state.table->counters[self->counters[0].index].cpu < 0;
}

static inline uint64_t pmtop_r01_nanoseconds(const long time[2], uint64_t unit) {
    return (uint64_t)time[0] * 1000000000 + (uint64_t)time[1] * unit;
}

static inline void pmtop_r01_read_clocks(struct pmtop_r01_thread *self) {
    long time[2], usage[18];
    pmtop_r01_clock(1, time); /* CLOCK_MONOTONIC */
    self->now[0] = pmtop_r01_nanoseconds(time, 1);
    if (!pmtop_r01_leader_times_thread(self)) {
        pmtop_r01_clock(3, time); /* CLOCK_THREAD_CPUTIME_ID */
        self->now[1] = pmtop_r01_nanoseconds(time, 1);
    }
    if (!pmtop_r01_state.table->wants_usage) return;
    if (pmtop_r01_syscall(SYS_getrusage, 1L, usage) != 0) return; /* RUSAGE_THREAD */
    self->now[2] = pmtop_r01_nanoseconds(&usage[0], 1000);
    self->now[3] = pmtop_r01_nanoseconds(&usage[2], 1000);
    self->now[4] = (uint64_t)usage[8];
    self->now[5] = (uint64_t)usage[9];
    self->now[6] = (uint64_t)(usage[16] + usage[17]);
}

static inline void pmtop_r01_read_groups(struct pmtop_r01_thread *self) {
    uint64_t answer[3 + PMTOP_R01_COUNTERS];
    for (size_t leader = 0; leader < self->opened; leader += self->counters[leader].group_size) {
        size_t members = self->counters[leader].group_size, size = (3 + members) * sizeof *answer;
        int failed = !pmtop_r01_is_ours(self, leader) ||
                     read(self->counters[leader].descriptor, answer, size) != (ssize_t)size;
        for (size_t member = 0; member < members; member++) {
            size_t index = self->counters[leader + member].index;
            uint64_t *words = &self->now[PMTOP_R01_CLOCKS + 3 * index];
            if (failed) {
                PMTOP_R01_SET(pmtop_r01_state.table->counters[index].error, EBADF);
                continue;
            }
            words[0] = answer[3 + member];
            words[1] = answer[1];
            words[2] = answer[2];
        }
    }
    if (pmtop_r01_leader_times_thread(self))
        self->now[1] = self->now[PMTOP_R01_CLOCKS + 3 * self->counters[0].index + 1];
}

/* The region of this name, made if it is new. It takes no lock that a crash could leave held. */
static inline struct pmtop_r01_region *pmtop_r01_find(const char *name) {
    struct pmtop_r01_table *table = pmtop_r01_state.table;
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a, and never 0 */
    for (const char *c = name; *c; c++) hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
    hash |= UINT64_C(1) << 63;
    for (size_t step = 0; step < PMTOP_R01_REGIONS; step++) {
        struct pmtop_r01_region *region = &table->regions[(hash + step) % PMTOP_R01_REGIONS];
        uint64_t holder = __atomic_load_n(&region->hash, __ATOMIC_RELAXED);
        if (!holder && __atomic_compare_exchange_n(&region->hash, &holder, hash, 0, __ATOMIC_RELAXED,
                                                   __ATOMIC_RELAXED)) {
            region->order = PMTOP_R01_ADD(table->region_count, 1);
            for (size_t i = 0; name[i] && i < sizeof region->name - 1; i++) region->name[i] = name[i];
            return region;
        }
        if (holder == hash) return region;
    }
    return NULL;
}

static inline void pmtop_r01_close(struct pmtop_r01_thread *self, size_t position) {
    struct pmtop_r01_frame spare = self->frames[position];
    for (self->open--; position < self->open; position++) self->frames[position] = self->frames[position + 1];
    self->frames[position] = spare;
}

static inline void pmtop_r01_start(struct pmtop_r01_thread *self, const char *name) {
    struct pmtop_r01_region *region = pmtop_r01_find(name);
    struct pmtop_r01_frame *frame;
    if (!region) {
        PMTOP_R01_ADD(pmtop_r01_state.table->refused, 1);
        return;
    }
    PMTOP_R01_ADD(region->starts, 1);
    /* The oldest is the likeliest to have missed its stop. It is reported as unfinished. */
    if (self->open == PMTOP_R01_OPEN) pmtop_r01_close(self, 0);
    frame = &self->frames[self->open++];
    frame->region = region;
    pmtop_r01_read_clocks(self);
    pmtop_r01_read_groups(self);
    memcpy(frame->own_base, self->now, self->words * sizeof *self->now);
    memcpy(frame->marked_base, self->now, self->words * sizeof *self->now);
}

static inline void pmtop_r01_stop(struct pmtop_r01_thread *self, const char *name) {
    struct pmtop_r01_frame *frames = self->frames;
    struct pmtop_r01_region *region;
    size_t position = self->open;
    pmtop_r01_read_groups(self);
    pmtop_r01_read_clocks(self);
    if (!(region = pmtop_r01_find(name))) return;
    while (position && frames[position - 1].region != region) position--;
    if (!position--) {
        PMTOP_R01_ADD(region->stray_stops, 1);
        return;
    }
    /* Nothing is credited twice: not to a region that recurses, nor to all marked code. */
    for (size_t word = 0; word < self->words; word++) {
        uint64_t own = self->now[word] - frames[position].own_base[word];
        uint64_t marked = self->now[word] - frames[position].marked_base[word];
        if (own) PMTOP_R01_ADD(region->totals[word], own);
        if (marked) PMTOP_R01_ADD(pmtop_r01_state.table->marked.totals[word], marked);
        for (size_t older = 0; older < position; older++) {
            frames[older].marked_base[word] += marked;
            if (frames[older].region == region) frames[older].own_base[word] += own;
        }
        for (size_t newer = position + 1; newer < self->open; newer++)
            frames[newer].marked_base[word] = self->now[word];
    }
    PMTOP_R01_ADD(region->calls, 1);
    pmtop_r01_close(self, position);
}

__attribute__((noinline, unused)) static void pmtop_r01_mark(int starts, const char *name) {
    int error = errno;
    struct pmtop_r01_thread *self = pmtop_r01_this_thread();
    if (self) (starts ? pmtop_r01_start : pmtop_r01_stop)(self, name ? name : "default");
    errno = error;
}

#ifdef __cplusplus
}
#endif

#undef PMTOP_R01_ADD
#undef PMTOP_R01_SET
#define PMTOP_R01_MARK(starts, name)                                                     \
    if (__builtin_expect(!__atomic_load_n(&pmtop_r01_state.alone, __ATOMIC_RELAXED), 0)) \
    pmtop_r01_mark(starts, name)
#else
#define PMTOP_R01_MARK(starts, name) (void)(name)
#endif

/* Starts a region on this thread. */
static inline void pmtop_start_named(const char *name) { PMTOP_R01_MARK(1, name); }

/* Stops the region of this name that this thread started last. */
static inline void pmtop_stop_named(const char *name) { PMTOP_R01_MARK(0, name); }

/* The same, for the region called "default". */
static inline void pmtop_start(void) { pmtop_start_named("default"); }
static inline void pmtop_stop(void) { pmtop_stop_named("default"); }

#undef PMTOP_R01_MARK

#ifdef __cplusplus
namespace pmtop {
/* A region that lasts as long as this object. The name must last as long. */
class Region {
public:
    explicit Region(const char *name = "default") : name_(name) { pmtop_start_named(name_); }
    ~Region() { pmtop_stop_named(name_); }
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;

private:
    const char *name_;
};
} // namespace pmtop
#endif

#endif
