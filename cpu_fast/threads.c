#include "cpu_fast/threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "base/memory.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { SPINS = 200, APART = 128, STACK_BYTES = 1 << 20 };
enum { CORE_CHECKS = 32 }; // rounds after waking in which a thread may look for a core of its own
enum { SETS = 2 };         // of tasks in a round: the main ones and the filler
#define YIELDING_SECONDS 2e-3
#define IN_ORDER (UINT64_C(1) << 63) // in a share

typedef struct {
    _Atomic uint64_t shares[SETS]; // the tasks not yet taken: the first << 32 | the end
    Team *team;
    pthread_t thread;
    char apart[APART]; // no two shares in one cache line
    atomic_int core;   // where it last began a round
    char core_apart[APART];
} Member;

struct Team {
    int size, started;
    Member *members;
    Tasks sets[SETS]; // read only by a thread that holds a task, so never while they change
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool stopping;
    atomic_int sleepers;
    atomic_uint rounds_begun, rounds_ended;
    char apart[APART];
    atomic_int unfinished;
};

uint64_t denormals_flush(void) {
    uint64_t mode = 0;
#if defined(__x86_64__)
    mode = _mm_getcsr();
    denormals_restore(mode | 0x8040); // flush to zero, denormals are zero
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    denormals_restore(mode | 1u << 24);
#endif
    return mode;
}

void denormals_restore(uint64_t mode) {
#if defined(__x86_64__)
    _mm_setcsr((unsigned)mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#else
    (void)mode;
#endif
}

static void relax(void) {
#if defined(__x86_64__)
    _mm_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

// Spins for microseconds, then offers the core to whoever else wants it, and at last sleeps.
// Returns whether it slept.
static bool await_change(Team *team, atomic_uint *counter, unsigned seen) {
    for (int spin = 0; spin < SPINS; spin++) {
        if (*counter != seen) return false;
        relax();
    }
    for (double start = clock_seconds(); clock_seconds() - start < YIELDING_SECONDS;) {
        if (*counter != seen) return false;
        sched_yield();
    }
    pthread_mutex_lock(&team->lock);
    team->sleepers++;
    while (*counter == seen)
        pthread_cond_wait(&team->changed, &team->lock);
    team->sleepers--;
    pthread_mutex_unlock(&team->lock);
    return true;
}

static void wake_sleepers(Team *team) {
    if (team->sleepers == 0) return;
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
}

static void announce(Team *team, atomic_uint *counter) {
    ++*counter;
    wake_sleepers(team);
}

void team_await_turn(Team *team, atomic_uint *turn, unsigned mine) {
    for (unsigned seen; (seen = *turn) != mine;)
        await_change(team, turn, seen);
}

void team_pass_turn(Team *team, atomic_uint *turn, unsigned next) {
    *turn = next;
    wake_sleepers(team);
}

// The owner takes from the front, and a helper from the back unless the share is IN_ORDER. Returns
// -1 if none is left.
static int take_task(_Atomic uint64_t *left, bool owner) {
    uint64_t share = *left;
    for (;;) {
        int first = (int)((share & ~IN_ORDER) >> 32), end = (int)(uint32_t)share;
        if (first >= end) return -1;
        bool front = owner || (share & IN_ORDER);
        uint64_t rest = front ? share + (UINT64_C(1) << 32) : share - 1;
        if (atomic_compare_exchange_weak(left, &share, rest)) return front ? first : end - 1;
    }
}

// A round ends with its last task, so nobody waits for a thread that got no core in time.
// Nor does a late thread go on into the next round, where it would skip its own main tasks.
static void work(Team *team, int thread, unsigned rounds_before) {
    for (int set = 0; set < SETS; set++)
        for (int i = 0; i < team->size && team->rounds_ended == rounds_before; i++) {
            _Atomic uint64_t *share = &team->members[(thread + i) % team->size].shares[set];
            int done = 0;
            for (int task; (task = take_task(share, i == 0)) >= 0; done++)
                team->sets[set].function(team->sets[set].context, task, thread);
            if (done > 0 && atomic_fetch_sub(&team->unfinished, done) == done)
                announce(team, &team->rounds_ended);
        }
}

// Linux often wakes a thread on a core that another member has, while some other core is idle, and
// takes a tenth of a second to part them. So a member that `may_move` leaves by itself. It is not
// pinned afterwards: only the scheduler knows what else the machine is doing.
static void settle(Team *team, Member *member, bool may_move) {
#ifdef CPU_COUNT
    int core = sched_getcpu();
    if (member->core != core) member->core = core;
    bool shared = false;
    for (int i = 0; may_move && i < team->size; i++)
        shared |= &team->members[i] != member && team->members[i].core == core;
    cpu_set_t allowed;
    if (!shared || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t vacant = allowed;
    for (int i = 0; i < team->size; i++)
        CPU_CLR(team->members[i].core, &vacant);
    if (CPU_COUNT(&vacant) == 0 || sched_setaffinity(0, sizeof vacant, &vacant) != 0) return;
    member->core = sched_getcpu();
    sched_setaffinity(0, sizeof allowed, &allowed);
#else
    (void)team, (void)member, (void)may_move;
#endif
}

static void *serve(void *argument) {
    Member *member = argument;
    Team *team = member->team;
    denormals_flush();
    for (unsigned seen = 0, checks = CORE_CHECKS;; checks -= checks > 0) {
        if (await_change(team, &team->rounds_begun, seen)) checks = CORE_CHECKS;
        seen = team->rounds_begun;
        if (team->stopping) return NULL;
        settle(team, member, checks > 0);
        work(team, (int)(member - team->members), seen - 1);
    }
}

void team_run_filled(Team *team, Tasks main_tasks, Tasks filler) {
    const Tasks sets[SETS] = {main_tasks, filler};
    int count = main_tasks.count + filler.count;
    if (team->size == 1 || count <= 1) {
        for (const Tasks *set = sets; set < sets + SETS; set++)
            for (int task = 0; task < set->count; task++)
                set->function(set->context, task, 0);
        return;
    }
    settle(team, team->members, false);
    unsigned ended = team->rounds_ended;
    memcpy(team->sets, sets, sizeof sets);
    team->unfinished = count;
    for (uint64_t i = 0, size = (uint64_t)team->size; i < size; i++)
        for (int set = 0; set < SETS; set++) {
            uint64_t first = (sets[set].count * i + size - 1) / size;
            uint64_t end = (sets[set].count * (i + 1) + size - 1) / size;
            uint64_t share = (sets[set].in_order ? IN_ORDER : 0) | first << 32 | end;
            atomic_store_explicit(&team->members[i].shares[set], share, memory_order_release);
        }
    announce(team, &team->rounds_begun);
    work(team, 0, ended);
    await_change(team, &team->rounds_ended, ended);
}

void team_run(Team *team, int count, TaskFunction *function, void *context) {
    team_run_filled(team, (Tasks){count, function, .context = context}, (Tasks){0});
}

// Returns 0 or an error number.
static int start_threads(Team *team) {
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure) return failure;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, before; // a thread inherits its maker's mask
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (!failure && team->started < team->size - 1) {
        Member *member = &team->members[team->started + 1];
        member->team = team;
        failure = pthread_create(&member->thread, &attributes, serve, member);
        if (!failure) team->started++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}

Status team_create(int threads, Team **team, Error *error) {
    ALLOCATE(*team, 1, "the threads", error);
    Team *made = *team;
    made->size = threads;
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->changed, NULL);
    ALLOCATE(made->members, threads, "the threads", error);
    for (int i = 0; i < threads; i++)
        made->members[i].core = -1;
    int failure = start_threads(made);
    if (!failure) return STATUS_OK;
    return FAIL(error, STATUS_UNAVAILABLE, "could start only %d of %d threads: %s",
                made->started + 1, threads, strerror(failure));
}

void team_destroy(Team *team) {
    if (!team) return;
    team->stopping = true;
    announce(team, &team->rounds_begun);
    for (int i = 1; i <= team->started; i++)
        pthread_join(team->members[i].thread, NULL);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->lock);
    free(team->members);
    free(team);
}
