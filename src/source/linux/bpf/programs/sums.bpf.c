/* Adds each CPU's counters to the task that leaves it, at every context switch.
 *
 * `layout.rs` has the same structures, and says what their fields mean. After a change here, run
 * `packaging/build-bpf`. */

#include "kernel.h"

char licence[] SECTION("license") = "Dual MIT/GPL";

#define MAX_COUNTERS 64
#define MAX_PIDS (1 << 22)
#define MAX_PATH 1024
#define MAX_NEW_CGROUPS 256
#define MAX_KNOWN_TASKS (1 << 14)
/* The verifier goes through every round of the loop, at each start. */
#define MAX_QUEUED 24
#define MIN_QUEUED_NANOSECONDS 10000000
#define MAX_CACHED_TASKS 16
/* Switches on one CPU since its last flush, after which a task is worth a place in the cache. */
#define MIN_SWITCHES_TO_CACHE 64

/* The numbers of `futex` and `futex_time64` for 32-bit programs, and of the newer calls for all.
 * No 64-bit call with one of the first two numbers ever blocks. */
#define SYS_FUTEX_32 240
#define SYS_FUTEX_TIME64 422
#define SYS_FUTEX_WAITV 449
#define SYS_FUTEX_WAIT 455

struct config {
    u64 followed_name[2];
    u64 minor_counters, major_counters, migration_counters;
    u32 counters, only_members, with_cgroups, with_waits, with_io, skips_present_futexes;
    u32 awaited_pid, own_pid, has_freezable_state, capacity;
    u32 syscall_offset, sys_futex, sys_restart;
    char symbol_format[4];
    u64 withheld_tid;
};

/* Constant, so that the verifier drops the code that is not wanted, and knows each loop's end. */
const volatile struct config config = {};

struct sums {
    u64 time, switches;
    u64 values[MAX_COUNTERS];
};

struct accounting {
    u64 user_time, system_time, run_wait, voluntary, involuntary, read_bytes, write_bytes;
};

/* A task's own totals. They count more than perf does, such as `MAP_POPULATE`, and so cannot stand
 * for its counters, but cost less to read. */
struct task_events {
    u32 instance, minor, major, migrations;
};

struct identity {
    u64 name[2], process_name[2];
    u64 started, process_started, cgroup, execs;
    u32 pid, parent, uid, former_tid;
    u32 is_kernel_thread, has_ended;
};

struct task_id {
    u64 instance;
    u32 tid;
    u16 cpu, epoch;
};

/* Its map's values end after the counters that are in use. */
struct task_sums {
    struct identity identity;
    struct accounting first, last;
    u64 left_at, is_queued, missed_time, accounted_events;
    struct sums sums;
};

struct cpu_totals {
    u64 lost_tasks, lost_waits, missed_time;
    struct sums reading, others, unattributed;
};

/* A copy of an entry of `tasks`, which takes its place until the next flush. Unused if `id.tid` is 0. */
struct cached_task {
    struct task_id id;
    struct task_sums entry;
};

struct cpu_state {
    /* The task on the CPU, as of the last switch or flush. */
    u64 task, instance;
    u32 tid;
    u16 cpu, epoch;
    u32 is_started, is_counted;
    struct accounting first;
    struct cpu_totals totals;
    struct cached_task cache[MAX_CACHED_TASKS];
};

struct wait_id {
    u64 instance;
    u32 tid, pid;
};

/* A time is less the present while the task waits, and so negative. One word cannot be read torn. */
struct waits {
    s64 io, futex;
    u64 has_ended;
    /* The task, and its time in run queues, as its latest wait began. */
    u64 task, run_wait;
};

struct queued_id {
    u32 tid, pid;
};

struct queued {
    u64 since, seen_at;
};

struct bitmap {
    u64 words[MAX_PIDS / 64];
};

MAP(counters, PERF_EVENT_ARRAY, u32, u32, 1);
MAP(cpus, PERCPU_ARRAY, u32, struct cpu_state, 1);
MAP(flushed, ARRAY, u32, struct cpu_totals, 1);
MAP(tasks, HASH, struct task_id, struct task_sums, 1);
MAP(latest_events, ARRAY, u32, struct task_events, MAX_KNOWN_TASKS);
MAP(waits, HASH, struct wait_id, struct waits, 1);
MAP(may_wait, ARRAY, u32, u64, MAX_KNOWN_TASKS / 8);
MAP(queued, HASH, struct queued_id, struct queued, 1);
MAP(members, ARRAY, u32, struct bitmap, 1);
MAP(new_cgroups, HASH, u64, char[MAX_PATH], MAX_NEW_CGROUPS);
MAP(added, ARRAY, u32, u32, 1);
struct map drain_requests SECTION("maps") = {RINGBUF};
MAP(zeros, ARRAY, u32, char[MAX_PATH], 1);

INLINE void *only_entry(struct map *map) {
    u32 index = 0;
    return map_lookup_elem(map, &index);
}

/* Wakes pmtop once the new entries could fill a quarter of a map. CPUs that race lose a count, which
 * only delays that. */
INLINE void count_added(u32 entries) {
    u32 *count = only_entry(&added);
    if (!count)
        return;
    u32 sum = *count + entries;
    bool is_due = sum >= config.capacity / 4;
    *count = is_due ? 0 : sum;
    if (is_due)
        ringbuf_output(&drain_requests, count, sizeof(*count), BPF_RB_FORCE_WAKEUP);
}

/* Null if the map is full. An entry fills as much of it as `weight` entries do of `tasks`. */
INLINE void *insert_zeros(struct map *map, const void *key, u32 weight) {
    count_added(weight);
    void *blank = only_entry(&zeros);
    if (!blank)
        return 0;
    map_update_elem(map, key, blank, BPF_NOEXIST);
    return map_lookup_elem(map, key);
}

/* Tells a task from an earlier one with its id or its address. */
INLINE u64 instance_of(struct task_struct *task) {
    /* The verifier refuses arithmetic on a pointer, but takes half of one for a number. */
    u32 address;
    asm("%0 = %1" : "=w"(address) : "w"((u32)(u64)task));
    return task->start_boottime ^ address;
}

/* ---- The watched processes ---- */

INLINE u64 *word_of(u32 pid) {
    struct bitmap *bitmap = only_entry(&members);
    return bitmap ? &bitmap->words[pid % MAX_PIDS / 64] : 0;
}

INLINE bool is_member(u32 pid) {
    u64 *word = word_of(pid);
    return word && *word >> pid % 64 & 1;
}

INLINE void set_member(u32 pid, bool belongs) {
    u64 *word = word_of(pid), bit = 1ULL << pid % 64;
    if (word && belongs)
        __sync_fetch_and_or(word, bit);
    else if (word && *word & bit)
        __sync_fetch_and_and(word, ~bit);
}

INLINE bool is_counted(struct task_struct *task) {
    return config.only_members ? is_member(task->tgid) : task->pid != 0;
}

/* A new process belongs if its parent does. Any other new task may have a member's old id. */
SECTION("tp_btf/sched_process_fork")
int on_fork(u64 *arguments) {
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    set_member(child->pid, child->pid == child->tgid && is_member(parent->tgid));
    return 0;
}

/* Run by pmtop with a process's id. Returns whether that is a new member. */
SECTION("raw_tp/add_member")
int add_member(u64 *arguments) {
    bool is_new = !is_member(arguments[0]);
    set_member(arguments[0], true);
    return is_new;
}

/* ---- Faults and migrations ---- */

INLINE struct task_events events_of(struct task_struct *task) {
    return (struct task_events){instance_of(task), task->min_flt, task->maj_flt,
                                task->se.nr_migrations};
}

/* The counters that move only with those totals. That of all faults, which is in the first two sets,
 * also has the faults that fail. */
INLINE u64 accounted_counters(void) {
    return (config.minor_counters ^ config.major_counters) | config.migration_counters;
}

/* Where a task's totals as of its last slice are, unless another has taken the place. Null if they
 * would be of no use, because some counter counts something else. */
INLINE struct task_events *latest_events_of(struct task_struct *task) {
    u64 known = config.minor_counters | config.major_counters | config.migration_counters;
    if (config.counters >= MAX_COUNTERS || known != (1ULL << config.counters) - 1)
        return 0;
    u32 index = (u32)task->pid % MAX_KNOWN_TASKS;
    return map_lookup_elem(&latest_events, &index);
}

INLINE void keep_events(struct task_struct *task) {
    struct task_events *latest = latest_events_of(task);
    if (latest)
        *latest = events_of(task);
}

/* ---- Waits ---- */

INLINE struct wait_id wait_id_of(struct task_struct *task) {
    return (struct wait_id){instance_of(task), task->pid, task->tgid};
}

/* State D, without the idle kernel threads that the load average leaves out too. */
INLINE bool is_io_wait(u32 state) {
    return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

INLINE bool is_futex_call(u32 call) {
    return call == config.sys_futex || call == SYS_FUTEX_32 || call == SYS_FUTEX_TIME64 ||
           call == SYS_FUTEX_WAITV || call == SYS_FUTEX_WAIT;
}

/* After a stop, a timed wait goes on as `restart_syscall`, in the function of its restart block.
 * Only that of a futex then puts `do_no_restart_syscall` in its own place. */
INLINE bool restarts_futex_call(struct task_struct *task) {
    u64 function = (u64)PROBE(task->restart_block.fn);
    char name[8] = {};
    snprintf(name, sizeof(name), (char *)config.symbol_format, &function, sizeof(function));
    return name[0] == 'd' && name[1] == 'o' && name[2] == '_' && name[3] == 'n' && name[4] == 'o';
}

/* A byte that is set once a task with this id, or with one like it, has begun a wait. It spares the
 * others a look-up in the hash map at each wakeup. */
INLINE char *may_wait_of(struct task_struct *task) {
    u32 tid = task->pid, index = tid % MAX_KNOWN_TASKS / 8;
    char *bytes = map_lookup_elem(&may_wait, &index);
    return bytes ? bytes + tid % 8 : 0;
}

/* Since Linux 6.1 a futex's sleep is
 * freezable unless it inherits priority. Most other sleep is not, and needs no look at the call. */
INLINE bool may_be_on_futex(struct task_struct *task, u32 state) {
    if (!(state & TASK_INTERRUPTIBLE))
        return false;
    if (!config.has_freezable_state || state & TASK_FREEZABLE)
        return true;
    return FIELD_EXISTS(struct task_struct, pi_blocked_on) && task->pi_blocked_on;
}

/* Starts the clock of a task that is blocked, if it is on something that is timed. */
INLINE struct waits *begin_wait(struct cpu_state *cpu, struct task_struct *task, bool on_futex) {
    u32 state = task->__state;
    bool is_io = is_io_wait(state);
    if (!is_io && !(on_futex && may_be_on_futex(task, state)))
        return 0;
    u32 call = is_io ? -1 : PROBE(*(u32 *)(task_pt_regs(task) + config.syscall_offset));
    bool is_futex = call == config.sys_restart ? restarts_futex_call(task) : is_futex_call(call);
    char *may = is_io || is_futex ? may_wait_of(task) : 0;
    if (!may)
        return 0;
    if (!*may)
        *may = true;
    struct wait_id id = wait_id_of(task);
    struct waits *times = map_lookup_elem(&waits, &id);
    if (!times && !(times = insert_zeros(&waits, &id, 1)))
        cpu->totals.lost_waits++;
    if (!times || times->io < 0 || times->futex < 0)
        return 0;
    times->task = (u64)task;
    times->run_wait = task->sched_info.run_delay;
    if (is_io)
        times->io -= ktime_get_ns();
    else
        times->futex -= ktime_get_ns();
    return times;
}

INLINE struct rq *run_queue_of(struct task_struct *task) {
    struct cfs_rq *fair = PROBE(task->se.cfs_rq);
    return PROBE(fair->rq);
}

/* For how long a task has been in run queues since its latest wait began, and so ended. */
INLINE u64 queued_since_wait(struct waits *times) {
    struct task_struct *task = (void *)times->task;
    u64 queued = PROBE(task->sched_info.run_delay) - times->run_wait;
    u64 queued_at = PROBE(task->sched_info.last_queued);
    if (queued_at && FIELD_EXISTS(struct task_struct, se.cfs_rq)) {
        struct rq *queue = run_queue_of(task);
        u64 clock = PROBE(queue->clock);
        queued += clock > queued_at ? clock - queued_at : 0;
    }
    return queued;
}

/* `is_late` says that the task was woken earlier, and has been waiting for a CPU since. */
INLINE void end_wait(struct waits *times, bool is_late) {
    if (times->io >= 0 && times->futex >= 0)
        return;
    s64 end = ktime_get_ns() - (is_late ? queued_since_wait(times) : 0);
    s64 *time = times->io < 0 ? &times->io : &times->futex;
    /* The two clocks differ a little, and a negative time would be a wait that goes on. */
    *time = *time + end > 0 ? *time + end : 0;
}

INLINE void retire_waits(struct wait_id id) {
    struct waits *times = map_lookup_elem(&waits, &id);
    if (times)
        times->has_ended = true;
}

INLINE void wake(struct task_struct *task, bool is_late) {
    char *may = may_wait_of(task);
    if (!may || !*may)
        return;
    struct wait_id id = wait_id_of(task);
    struct waits *times = map_lookup_elem(&waits, &id);
    if (times)
        end_wait(times, is_late);
}

SECTION("tp_btf/sched_wakeup")
int on_wakeup(u64 *arguments) {
    wake((void *)arguments[0], false);
    return 0;
}

/* Run by pmtop with a `wait_id`, where `on_wakeup` is not attached. Returns the microseconds since
 * that task's wait has ended, if it has yet to run. */
SECTION("raw_tp/time_since_wakeup")
int time_since_wakeup(u64 *arguments) {
    struct wait_id id = {arguments[0], arguments[1], arguments[1] >> 32};
    struct waits *times = map_lookup_elem(&waits, &id);
    if (!times || (times->io >= 0 && times->futex >= 0))
        return 0;
    struct task_struct *task = (void *)times->task;
    return PROBE(task->__state) == TASK_RUNNING ? queued_since_wait(times) / 1000 : 0;
}

/* Run once for every task, to note what it has done before pmtop started, and whether it is blocked. */
SECTION("iter/task")
int visit_present(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    struct cpu_state *cpu = only_entry(&cpus);
    if (!task || !cpu || !is_counted(task))
        return 0;
    keep_events(task);
    if (!config.with_waits)
        return 0;
    u64 switches = task->nvcsw;
    struct waits *times = begin_wait(cpu, task, !config.skips_present_futexes);
    /* It may have woken meanwhile. */
    volatile struct task_struct *now = task;
    if (times && now->__state == TASK_RUNNING && now->nvcsw == switches)
        end_wait(times, false);
    return 0;
}

/* Lists the tasks that have waited longest for the CPU of `current`. No switch shows one that was
 * woken, and the kernel accounts its wait only when that is over. */
INLINE void find_queued(struct task_struct *current) {
    if (!FIELD_EXISTS(struct task_struct, se.cfs_rq) || !FIELD_EXISTS(struct rq, cfs_tasks))
        return;
    struct rq *queue = run_queue_of(current);
    struct list_head *head = &queue->cfs_tasks, *node = head;
    u64 clock = PROBE(queue->clock), now = ktime_get_ns();
    for (u32 count = 0; count < MAX_QUEUED; count++) {
        node = PROBE(node->prev);
        struct task_struct *task = (void *)node - FIELD_OFFSET(struct task_struct, se.group_node);
        /* The list is not locked, so a task can be moved to another meanwhile. */
        if (node == head || run_queue_of(task) != queue)
            return;
        u64 queued_at = PROBE(task->sched_info.last_queued);
        struct queued_id id = {PROBE(task->pid), PROBE(task->tgid)};
        struct queued wait = {now - (clock - queued_at), now};
        bool is_long = queued_at && queued_at + MIN_QUEUED_NANOSECONDS < clock;
        if (is_long && (!config.only_members || is_member(id.pid)))
            map_update_elem(&queued, &id, &wait, BPF_ANY);
    }
}

/* ---- Sums ---- */

INLINE void read_accounting(struct accounting *to, struct task_struct *task) {
    to->user_time = task->utime;
    to->system_time = task->stime;
    to->run_wait = task->sched_info.run_delay;
    to->voluntary = task->nvcsw;
    to->involuntary = task->nivcsw;
    if (config.with_io && FIELD_EXISTS(struct task_struct, ioac.read_bytes)) {
        to->read_bytes = task->ioac.read_bytes;
        to->write_bytes = task->ioac.write_bytes;
    }
}

INLINE void read_name(u64 *to, struct task_struct *task) {
    to[0] = ((u64 *)task->comm)[0];
    to[1] = ((u64 *)task->comm)[1];
}

INLINE u64 id_of(struct cgroup *cgroup) {
    struct kernfs_node *node = PROBE(cgroup->kn);
    return PROBE(node->id);
}

INLINE u64 cgroup_of(struct task_struct *task) {
    struct css_set *set = PROBE(task->cgroups);
    struct cgroup_subsys_state *state = PROBE((&set->subsys[0])[PERF_EVENT_CONTROLLER]);
    return id_of(PROBE(state->cgroup));
}

INLINE void identify(struct identity *identity, struct task_struct *task) {
    struct task_struct *leader = PROBE(task->group_leader);
    /* A thread that has been released can outlive its leader. */
    if (PROBE(leader->pid) != task->tgid)
        leader = task;
    read_name(identity->name, task);
    probe_read_kernel(identity->process_name, sizeof(identity->process_name), leader->comm);
    identity->started = task->start_boottime;
    identity->process_started = PROBE(leader->start_boottime);
    identity->pid = task->tgid;
    struct cred *credentials = PROBE(task->real_cred);
    identity->uid = PROBE(credentials->euid.val);
    identity->is_kernel_thread = (task->flags & PF_KTHREAD) != 0;
    identity->has_ended = task->exit_state != 0;
    if (!identity->parent) {
        struct task_struct *parent = PROBE(task->real_parent);
        identity->parent = PROBE(parent->tgid);
    }
    if (config.with_cgroups)
        identity->cgroup = cgroup_of(task);
}

INLINE void copy_entry(struct task_sums *to, const struct task_sums *from) {
    u32 unused_bytes = (MAX_COUNTERS - config.counters) * sizeof(u64);
    probe_read_kernel(to, sizeof(*to) - unused_bytes, from);
}

/* A look-up in the hash map costs as much as the rest of the hook, so the tasks that switch most are
 * summed in the CPU's cache. */
INLINE struct task_sums *find_entry(struct cpu_state *cpu, const struct task_id *id) {
    struct cached_task *cached = &cpu->cache[id->tid % MAX_CACHED_TASKS];
    if (cached->id.tid == id->tid && cached->id.instance == id->instance)
        return &cached->entry;
    struct task_sums *entry = map_lookup_elem(&tasks, id);
    if (!entry || cached->id.tid || entry->sums.switches < MIN_SWITCHES_TO_CACHE)
        return entry;
    cached->id = *id;
    copy_entry(&cached->entry, entry);
    return &cached->entry;
}

INLINE void write_back_cache(struct cpu_state *cpu) {
    for (u32 index = 0; index < MAX_CACHED_TASKS; index++) {
        struct cached_task *cached = &cpu->cache[index];
        struct task_sums *entry = cached->id.tid ? map_lookup_elem(&tasks, &cached->id) : 0;
        if (entry)
            copy_entry(entry, &cached->entry);
        cached->id.tid = 0;
    }
}

/* The entry of the task that is on the CPU, brought up to date but for its sums. Null if the map
 * is full. */
INLINE struct task_sums *entry_of(struct cpu_state *cpu, struct task_struct *task, u64 now,
                                  bool leaves) {
    struct task_id id = {instance_of(task), task->pid, cpu->cpu, cpu->epoch};
    struct task_sums *entry = find_entry(cpu, &id);
    bool is_new = !entry;
    if (!entry) {
        entry = insert_zeros(&tasks, &id, 1);
        if (!entry) {
            cpu->totals.lost_tasks++;
            return 0;
        }
        entry->first = cpu->first;
    }
    u64 name[2];
    read_name(name, task);
    bool is_renamed = name[0] != entry->identity.name[0] || name[1] != entry->identity.name[1];
    if (is_new || is_renamed || !leaves || task->exit_state)
        identify(&entry->identity, task);
    /* A thread that execs takes over the id of its process. */
    if (id.tid != cpu->tid && id.tid == task->tgid) {
        entry->identity.former_tid = cpu->tid;
        if (config.with_waits)
            retire_waits((struct wait_id){cpu->instance, cpu->tid, id.tid});
    }
    entry->identity.execs = task->self_exec_id;
    read_accounting(&entry->last, task);
    entry->left_at = now;
    entry->is_queued = leaves && task->__state == TASK_RUNNING;
    return entry;
}

/* A counter that this CPU lacks gives the same error each time, and so adds nothing. */
INLINE u64 read_counter(struct cpu_state *cpu, u32 index) {
    return perf_event_read(&counters, cpu->cpu * config.counters + index);
}

/* Adds to `sums` what has been counted since the last reading. `unchanged` has a bit for each counter
 * that need not be read. */
INLINE void add_reading(struct cpu_state *cpu, struct sums *sums, u64 now, bool leaves,
                        u64 unchanged) {
    struct sums *reading = &cpu->totals.reading;
    sums->time += now - reading->time;
    reading->time = now;
    sums->switches += leaves;
    reading->switches += leaves;
    for (u32 index = 0; index < MAX_COUNTERS && index < config.counters; index++) {
        if (unchanged >> index & 1)
            continue;
        u64 value = read_counter(cpu, index);
        sums->values[index] += value - reading->values[index];
        reading->values[index] = value;
    }
}

INLINE void begin_slice(struct cpu_state *cpu, struct task_struct *task, bool counted) {
    cpu->task = (u64)task;
    if (counted) {
        cpu->tid = task->pid;
        if (config.with_waits)
            cpu->instance = instance_of(task);
        read_accounting(&cpu->first, task);
    }
    cpu->is_counted = counted;
}

/* The scheduler's figure for a task's latest time on a CPU. The task may have been freed. */
INLINE u64 latest_slice(struct task_struct *task, u64 at_most) {
    u64 time = PROBE(task->se.sum_exec_runtime) - PROBE(task->se.prev_sum_exec_runtime);
    return time < at_most ? time : at_most;
}

/* For when `task` is not the one that was seen to come: a sandbox's kernel can withhold the
 * switches of its own tasks. Sets aside the time in which neither ran, and returns that of `task`. */
INLINE u64 miss_switch(struct cpu_state *cpu, struct task_struct *task, u64 now, bool leaves) {
    struct cpu_totals *totals = &cpu->totals;
    u64 elapsed = now - totals->reading.time;
    u64 of_seen = latest_slice((void *)cpu->task, elapsed);
    /* The scheduler's figure for a running task is as old as the last jiffy. */
    u64 of_task = leaves ? latest_slice(task, elapsed) : elapsed - of_seen;
    if (!cpu->is_counted)
        of_seen = 0;
    begin_slice(cpu, task, is_counted(task));
    if (!cpu->is_counted)
        of_task = 0;
    /* The switch that ends the slice has been accounted already. */
    if (leaves && task->__state == TASK_RUNNING)
        cpu->first.involuntary -= cpu->first.involuntary > 0;
    else if (leaves)
        cpu->first.voluntary -= cpu->first.voluntary > 0;
    u64 busy = of_seen + of_task < elapsed ? of_seen + of_task : elapsed;
    totals->missed_time += busy;
    totals->others.time += elapsed - busy;
    totals->reading.time += elapsed - busy;
    return of_task;
}

/* Gives a task the slice whose start was missed: its time, and what the counters have added since
 * the last reading, as far as its own totals bear that out. False if those are not known. */
INLINE bool recover_slice(struct cpu_state *cpu, struct task_struct *task, struct sums *to,
                          u64 time, bool leaves) {
    struct task_events *latest = latest_events_of(task);
    if (!latest)
        return false;
    struct task_events now = events_of(task), before = *latest;
    if (cpu->first.voluntary + cpu->first.involuntary == 0 && before.instance != now.instance)
        before = (struct task_events){now.instance};
    if (before.instance != now.instance)
        return false;
    struct sums *reading = &cpu->totals.reading;
    cpu->totals.missed_time -= time;
    reading->time += time;
    reading->switches += leaves;
    to->time += time;
    to->switches += leaves;
    for (u32 index = 0; index < MAX_COUNTERS && index < config.counters; index++) {
        u64 most = (config.minor_counters >> index & 1) * (now.minor - before.minor) +
                   (config.major_counters >> index & 1) * (now.major - before.major) +
                   (config.migration_counters >> index & 1) * (now.migrations - before.migrations);
        u64 counted = read_counter(cpu, index) - reading->values[index];
        u64 share = counted < most ? counted : most;
        to->values[index] += share;
        reading->values[index] += share;
    }
    return true;
}

/* Whether the task's own totals have moved since its entry was last asked. */
INLINE bool has_faulted_or_moved(struct task_sums *entry, struct task_struct *task) {
    u64 before = entry->accounted_events;
    entry->accounted_events = 1 + task->min_flt + task->maj_flt + task->se.nr_migrations;
    return entry->accounted_events != before;
}

/* Gives the time since the last reading, with its counts, to whoever had it. */
INLINE void end_slice(struct cpu_state *cpu, struct task_struct *task, bool leaves) {
    u64 now = ktime_get_ns();
    bool has_missed = cpu->task != (u64)task && cpu->is_started;
    u64 missed_time = has_missed ? miss_switch(cpu, task, now, leaves) : 0;
    struct sums *sums = &cpu->totals.others;
    u64 unchanged = 0;
    struct task_sums *entry = cpu->is_counted ? entry_of(cpu, task, now, leaves) : 0;
    if (entry) {
        sums = &entry->sums;
        if (has_missed && recover_slice(cpu, task, sums, missed_time, leaves))
            leaves = false;
        else
            entry->missed_time += missed_time;
        if (has_faulted_or_moved(entry, task))
            keep_events(task);
        else if (leaves && !has_missed)
            unchanged = accounted_counters();
    } else if (cpu->is_counted) {
        sums = &cpu->totals.unattributed;
    }
    if (has_missed)
        sums = config.only_members ? &cpu->totals.others : &cpu->totals.unattributed;
    add_reading(cpu, sums, now, leaves, unchanged);
}

SECTION("tp_btf/sched_switch")
int on_switch(u64 *arguments) {
    bool is_preempted = arguments[0];
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    struct cpu_state *cpu = only_entry(&cpus);
    if (!cpu || (config.withheld_tid && previous->pid == config.withheld_tid))
        return 0;
    if (config.with_waits && is_counted(previous)) {
        if (previous->exit_state)
            retire_waits(wait_id_of(previous));
        else if (!is_preempted)
            begin_wait(cpu, previous, true);
    }
    if (!cpu->is_started)
        return 0;
    bool counts_next = is_counted(next);
    if (cpu->is_counted || counts_next || cpu->task != (u64)previous)
        end_slice(cpu, previous, true);
    /* Its wakeup may have been withheld, or have had no hook. */
    if (config.with_waits && counts_next)
        wake(next, true);
    begin_slice(cpu, next, counts_next);
    return 0;
}

/* Run by pmtop on each CPU, with the number of a new epoch. The sums of the last one are then
 * complete, and nothing writes to them any more. The first run starts the CPU. */
SECTION("raw_tp/flush")
int flush(u64 *arguments) {
    struct task_struct *task = get_current_task_btf();
    struct cpu_state *cpu = only_entry(&cpus);
    u32 index = get_smp_processor_id();
    if (!cpu)
        return 0;
    cpu->cpu = index;
    end_slice(cpu, task, false);
    begin_slice(cpu, task, is_counted(task));
    write_back_cache(cpu);
    cpu->epoch = arguments[0];
    cpu->is_started = true;
    map_update_elem(&flushed, &index, &cpu->totals, BPF_ANY);
    find_queued(task);
    u32 *count = only_entry(&added);
    if (count)
        *count = 0;
    return 0;
}

/* Makes a member of a process that takes the followed name, and of the command at its exec, which
 * is where `enable_on_exec` would start its counters. */
SECTION("tp_btf/task_rename")
int on_rename(u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    u64 name[2] = {};
    probe_read_kernel_str(name, sizeof(name), (void *)arguments[1]);
    bool is_followed =
        name[0] && name[0] == config.followed_name[0] && name[1] == config.followed_name[1];
    u32 pid = task->tgid;
    if (task->pid != pid || pid == config.own_pid || !(is_followed || pid == config.awaited_pid))
        return 0;
    set_member(pid, true);
    struct cpu_state *cpu = only_entry(&cpus);
    keep_events(task);
    if (cpu && cpu->is_started && !cpu->is_counted && task == get_current_task_btf()) {
        add_reading(cpu, &cpu->totals.others, ktime_get_ns(), false, 0);
        begin_slice(cpu, task, true);
    }
    return 0;
}

/* Keeps the path of a new cgroup, which may be gone again before pmtop looks. */
SECTION("tp_btf/cgroup_mkdir")
int on_mkdir(u64 *arguments) {
    struct cgroup *cgroup = (void *)arguments[0];
    if (!PROBE((&cgroup->subsys[0])[PERF_EVENT_CONTROLLER]))
        return 0;
    u64 id = id_of(cgroup);
    char *path = insert_zeros(&new_cgroups, &id, config.capacity / MAX_NEW_CGROUPS);
    if (path)
        probe_read_kernel_str(path, MAX_PATH, (void *)arguments[1]);
    return 0;
}
