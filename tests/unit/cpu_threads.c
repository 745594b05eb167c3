// The cpu backend's team of threads.
#include <float.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "base/machine.h"
#include "cpu_fast/threads.h"
#include "tests/unit/check.h"

enum { TEAM = 5, MOST_TASKS = 40, LEGS = 3 };

static Team *team;

static void pause_for(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
}

static void count_run(void *context, int task, int thread) {
    (void)thread;
    ((atomic_int *)context)[task]++;
}

static void test_each_task_runs_once(void) {
    static atomic_int runs[MOST_TASKS];
    int wrong = 0;
    for (int round = 0; round < 2000; round++) {
        int count = round % MOST_TASKS, first_filler = count * (round % 3) / 2;
        team_run_filled(team, (Tasks){first_filler, count_run, runs, round % 7 < 3},
                        (Tasks){count - first_filler, count_run, .context = runs + first_filler});
        for (int task = 0; task < MOST_TASKS; task++)
            wrong += atomic_exchange(&runs[task], 0) != (task < count);
    }
    CHECK(wrong == 0);
}

// Each share is a relay of LEGS tasks. Only thread 0 is quick, so it helps with the others' shares.
// A slow first leg lasts until those who wait for it have fallen asleep.
static void dawdle(int leg, int thread) {
    if (thread > 0) pause_for(leg == 0 ? 4000 : 100);
}

static int last_legs[TEAM][TEAM]; // by thread and share
static atomic_int backwards;

static void note_order(void *context, int task, int thread) {
    (void)context;
    dawdle(task % LEGS, thread);
    backwards += task % LEGS < last_legs[thread][task / LEGS];
    last_legs[thread][task / LEGS] = task % LEGS;
}

static void test_helpers_keep_the_order(void) {
    for (int round = 0; round < 20; round++) {
        memset(last_legs, 0, sizeof last_legs);
        team_run_filled(team, (Tasks){TEAM * LEGS, note_order, .in_order = true}, (Tasks){0});
    }
    CHECK(backwards == 0);
}

static void append_in_turn(void *context, int task, int thread) {
    static atomic_uint turns[TEAM];
    int *digits = context, share = task / LEGS, leg = task % LEGS;
    dawdle(leg, thread);
    team_await_turn(team, &turns[share], (unsigned)leg);
    digits[share] = 10 * digits[share] + leg + 1;
    team_pass_turn(team, &turns[share], (unsigned)(leg + 1) % LEGS);
}

static void test_turns(void) {
    int wrong = 0;
    for (int round = 0; round < 20; round++) {
        int digits[TEAM] = {0};
        team_run_filled(team, (Tasks){TEAM * LEGS, append_in_turn, digits, .in_order = true},
                        (Tasks){0});
        for (int share = 0; share < TEAM; share++)
            wrong += digits[share] != 123;
    }
    CHECK(wrong == 0);
}

static atomic_int arrived, unshielded, unflushed, pinned;

// No task ends until all have begun, so every thread takes one.
static void inspect_thread(void *context, int task, int thread) {
    (void)task;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    volatile float least = FLT_MIN;
    unshielded += !sigismember(&blocked, SIGINT) || !sigismember(&blocked, SIGTERM);
    unflushed += thread > 0 && least / 2 > 0;
    pinned += machine_usable_cores() != *(const int *)context;
    for (arrived++; arrived < TEAM;)
        pause_for(100);
}

static void test_threads_on_waking(int cores) {
    pause_for(30000); // they fall asleep
    team_run(team, TEAM, inspect_thread, &cores);
    CHECK(unshielded == 1); // the caller
    CHECK(unflushed == 0);
    CHECK(pinned == 0);
}

int main(void) {
    Error error;
    int cores = machine_usable_cores();
    REQUIRE_OK(team_create(TEAM, &team, &error), error);
    test_each_task_runs_once();
    test_helpers_keep_the_order();
    test_turns();
    test_threads_on_waking(cores);
    team_destroy(team);
    return check_result();
}
