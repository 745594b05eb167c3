#include "tests/emulator/threads.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tests/emulator/fiber.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

char *shared_memory;
int shared_size;

namespace {

constexpr int LANES = 32;

enum class Waiting { NOTHING, WARP, BLOCK, FINISHED };

struct Copy {
    void *to;
    char data[16];
    int bytes;
};

struct Thread {
    Fiber fiber;
    Waiting waiting;
    unsigned exchanges;
    std::vector<Copy> copies;
    size_t committed, before_last_batch; // of those
};

Thread threads[1024];
Fiber scheduler;
Offer offers[2][LANES]; // two sets: the first lane moves on before the last has read
const std::function<void()> *running;

void wait_for(Waiting what) {
    Thread &thread = threads[threadIdx.x];
    thread.waiting = what;
    thread.fiber.switch_to(scheduler);
}

[[noreturn]] void thread_main() {
    for (;;) {
        (*running)();
        wait_for(Waiting::FINISHED);
    }
}

// Until each lane has finished or stands at the block's barrier. Returns whether any stands there.
bool run_warp(unsigned first, unsigned count) {
    for (;;) {
        unsigned exchanging = 0, blocked = 0;
        for (threadIdx.x = first; threadIdx.x < first + count; threadIdx.x++) {
            Thread &thread = threads[threadIdx.x];
            if (thread.waiting != Waiting::FINISHED) scheduler.switch_to(thread.fiber);
            exchanging += thread.waiting == Waiting::WARP;
            blocked += thread.waiting == Waiting::BLOCK;
        }
        if (!exchanging) return blocked;
        if (exchanging != LANES) fail("only some lanes reach a warp-wide instruction");
    }
}

void run_block(bool backwards) {
    memset(shared_memory, 0xFF, shared_size);
    for (unsigned i = 0; i < blockDim.x; i++) {
        threads[i].fiber.start_once(thread_main);
        threads[i].waiting = Waiting::NOTHING;
        threads[i].exchanges = 0;
        threads[i].copies.clear();
        threads[i].committed = threads[i].before_last_batch = 0;
    }
    const int warps = divide_up((int)blockDim.x, LANES);
    for (bool blocked = true; blocked;) {
        blocked = false;
        for (int i = 0; i < warps; i++) {
            int first = (backwards ? warps - 1 - i : i) * LANES;
            blocked |= run_warp(first, min_int(LANES, (int)blockDim.x - first));
        }
    }
}

} // namespace

void fail(const char *what) {
    fprintf(stderr, "emulator: %s (block %u, %u, %u, thread %u)\n", what, blockIdx.x, blockIdx.y,
            blockIdx.z, threadIdx.x);
    abort();
}

void run_grid(dim3 grid, int thread_count, int shared_bytes, const std::function<void()> &kernel) {
    static bool backwards;
    std::vector<char> memory(shared_bytes + 1);
    shared_memory = memory.data();
    shared_size = shared_bytes;
    running = &kernel;
    gridDim = grid;
    blockDim = {(unsigned)thread_count, 1, 1};
    for (blockIdx.z = 0; blockIdx.z < grid.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++)
                run_block(backwards ^= true);
    shared_memory = nullptr;
    running = nullptr;
}

void block_barrier() {
    wait_for(Waiting::BLOCK);
}

const Offer *exchange(const Offer &offer) {
    Offer *set = offers[threads[threadIdx.x].exchanges++ % 2];
    set[threadIdx.x % LANES] = offer;
    wait_for(Waiting::WARP);
    return set;
}

void start_copy(void *to, const void *from, int bytes) {
    Copy copy = {to, {}, bytes};
    if (from) memcpy(copy.data, from, bytes);
    memset(to, 0xFF, bytes);
    threads[threadIdx.x].copies.push_back(copy);
}

void commit_copies() {
    Thread &thread = threads[threadIdx.x];
    thread.before_last_batch = thread.committed;
    thread.committed = thread.copies.size();
}

void finish_copies(bool leaves_last_batch) {
    Thread &thread = threads[threadIdx.x];
    const auto end =
        leaves_last_batch ? thread.copies.begin() + thread.before_last_batch : thread.copies.end();
    for (auto copy = thread.copies.begin(); copy != end; ++copy)
        memcpy(copy->to, copy->data, copy->bytes);
    thread.copies.erase(thread.copies.begin(), end);
    thread.committed = leaves_last_batch ? thread.committed - thread.before_last_batch : 0;
    thread.before_last_batch = 0;
}

} // namespace emulator
