/* What the programs use of the kernel. Fields are found by name at load time (CO-RE), so only their
 * types matter here, and not their order. */

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;
typedef _Bool bool;
enum { false, true };

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

#define TASK_RUNNING 0x0
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define TASK_FREEZABLE 0x2000
#define PF_KTHREAD 0x00200000

#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_RB_FORCE_WAKEUP 2

enum map_type { HASH = 1, ARRAY = 2, PERF_EVENT_ARRAY = 4, PERCPU_ARRAY = 6, RINGBUF = 27 };

struct map {
    u32 type, key_size, value_size, max_entries, flags;
};

#define MAP(name, type, key, value, entries) \
    struct map name SECTION("maps") = {type, sizeof(key), sizeof(value), entries, 0}

enum cgroup_subsys_id { perf_event_cgrp_id };
#define PERF_EVENT_CONTROLLER \
    __builtin_preserve_enum_value(*(enum cgroup_subsys_id *)perf_event_cgrp_id, 1)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
    u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
};

struct cgroup {
    struct kernfs_node *kn;
    struct cgroup_subsys_state *subsys[1];
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct cred {
    struct {
        u32 val;
    } euid;
};

struct list_head {
    struct list_head *prev;
};

struct rq {
    u64 clock;
    struct list_head cfs_tasks;
};

struct cfs_rq {
    struct rq *rq;
};

struct sched_info {
    u64 run_delay, last_queued;
};

struct sched_entity {
    u64 sum_exec_runtime, prev_sum_exec_runtime, nr_migrations;
    struct list_head group_node;
    struct cfs_rq *cfs_rq;
};

struct restart_block {
    void *fn;
};

struct task_io_accounting {
    u64 read_bytes, write_bytes;
};

struct task_struct {
    u32 __state, flags;
    int exit_state, pid, tgid;
    u64 start_boottime, utime, stime, self_exec_id;
    unsigned long nvcsw, nivcsw, min_flt, maj_flt;
    struct sched_entity se;
    struct sched_info sched_info;
    struct restart_block restart_block;
    struct task_io_accounting ioac;
    struct task_struct *group_leader, *real_parent;
    struct cred *real_cred;
    struct rt_mutex_waiter *pi_blocked_on;
    struct css_set *cgroups;
    char comm[16];
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

#define FIELD_OFFSET(type, field) __builtin_preserve_field_info(((type *)0)->field, 0)
#define FIELD_EXISTS(type, field) __builtin_preserve_field_info(((type *)0)->field, 2)

static void *(*const map_lookup_elem)(void *map, const void *key) = (void *)1;
static long (*const map_update_elem)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static u64 (*const ktime_get_ns)(void) = (void *)5;
static u32 (*const get_smp_processor_id)(void) = (void *)8;
/* Debian's Linux 6.12 refuses `perf_event_read_value` in tracing programs. */
static u64 (*const perf_event_read)(void *map, u64 index) = (void *)22;
static long (*const probe_read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const probe_read_kernel_str)(void *to, u32 size, const void *from) = (void *)115;
static long (*const ringbuf_output)(void *ring, void *data, u64 size, u64 flags) = (void *)130;
static struct task_struct *(*const get_current_task_btf)(void) = (void *)158;
static long (*const snprintf)(char *to, u32 size, const char *format, u64 *words, u32 bytes) = (void *)165;
static char *(*const task_pt_regs)(struct task_struct *task) = (void *)175;

/* The value at an address whose type the verifier does not know; 0 if it cannot be read. Pointers
 * are read with it too: at each plain load of one, Linux 6.12's verifier searches all of its BTF. */
#define PROBE(place)                                          \
    ({                                                        \
        __typeof__(place) probed;                             \
        probe_read_kernel(&probed, sizeof(probed), &(place)); \
        probed;                                               \
    })
