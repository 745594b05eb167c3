// Streams, events and graphs. A graph keeps what each piece of work waits for. Each launch ranks
// the streams anew, and runs the ready work of the highest first. So work that does not wait for
// what it needs soon gives a wrong answer.
#include <algorithm>
#include <queue>
#include <vector>

#include "base/random.h"
#include "tests/emulator/threads.h"

namespace {

struct Node {
    std::function<void()> run;
    std::vector<int> after;
    size_t stream; // in the order that they joined the capture
};

std::vector<Node> captured;
double card_microseconds;

} // namespace

struct EmulatedQueue {
    bool is_captured = false;
    std::vector<int> last;   // of a stream: the nodes that its next one waits for
    std::vector<Node> nodes; // of a graph
};

struct EmulatedEvent {
    std::vector<int> last;
    double microseconds;
};

static std::vector<cudaStream_t> capturing;

static void enqueue(cudaStream_t stream, std::function<void()> run, bool follows = false) {
    if (!stream->is_captured) {
        if (!capturing.empty()) emulator::fail("work on a stream that has not joined the capture");
        return run();
    }
    if (follows) { // as if on a stream of its own
        captured.push_back(
            {std::move(run), captured[stream->last.front()].after, ~captured.size()});
        return stream->last.push_back((int)captured.size() - 1);
    }
    size_t number = std::find(capturing.begin(), capturing.end(), stream) - capturing.begin();
    captured.push_back({std::move(run), stream->last, number});
    stream->last = {(int)captured.size() - 1};
}

void emulated_enqueue(cudaStream_t stream, void (*run)(const void *), const void *argument,
                      float microseconds) {
    enqueue(stream, [=] {
        run(argument);
        card_microseconds += microseconds;
    });
}

cudaError_t emulated_launch(const cudaLaunchConfig_t *config, std::function<void()> kernel,
                            bool follows) {
    dim3 grid = config->gridDim;
    int threads = (int)config->blockDim.x, shared_bytes = (int)config->dynamicSmemBytes;
    if (threads > 1024 || config->dynamicSmemBytes > emulated_card.sharedMemPerBlockOptin)
        return cudaErrorInvalidValue;
    if (!grid.x || !grid.y || grid.y > 65535) return cudaErrorInvalidValue;
    enqueue(
        config->stream, [=] { emulator::run_grid(grid, threads, shared_bytes, kernel); }, follows);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes) {
    return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeHost(void *memory) {
    return cudaFree(memory);
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    *event = new EmulatedEvent;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    return cudaEventCreate(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    *event = {stream->last, card_microseconds};
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t) {
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t stop) {
    *milliseconds = (float)(stop->microseconds - start->microseconds) / 1000;
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    if (!stream->is_captured) cudaStreamBeginCapture(stream, 0);
    stream->last.insert(stream->last.end(), event->last.begin(), event->last.end());
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    return cudaGraphInstantiateWithFlags(stream, nullptr, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return stream->is_captured ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
    capturing.push_back(stream);
    stream->is_captured = true;
    return cudaSuccess;
}

// As on a card, the stream must by now wait for all that was captured.
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    std::vector<bool> is_awaited(captured.size());
    for (int node : stream->last)
        is_awaited[node] = true;
    for (size_t node = captured.size(); node-- > 0;) {
        if (!is_awaited[node]) emulator::fail("a capture ends with work that it has not joined");
        for (int earlier : captured[node].after)
            is_awaited[earlier] = true;
    }
    *graph = new EmulatedQueue;
    (*graph)->nodes.swap(captured);
    for (; !capturing.empty(); capturing.pop_back())
        *capturing.back() = {};
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                          unsigned long long) {
    *runnable = graph ? new EmulatedQueue(*graph) : new EmulatedQueue;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t) {
    static uint64_t key;
    key++;
    const std::vector<Node> &nodes = runnable->nodes;
    std::vector<size_t> waits(nodes.size());
    std::vector<std::vector<int>> followers(nodes.size());
    std::priority_queue<std::pair<uint64_t, int>> ready;
    auto make_ready = [&](int node) { ready.push({random_key(key, nodes[node].stream), node}); };
    for (int node = 0; node < (int)nodes.size(); node++) {
        waits[node] = nodes[node].after.size();
        for (int earlier : nodes[node].after)
            followers[earlier].push_back(node);
        if (!waits[node]) make_ready(node);
    }
    while (!ready.empty()) {
        int node = ready.top().second;
        ready.pop();
        nodes[node].run();
        for (int follower : followers[node])
            if (--waits[follower] == 0) make_ready(follower);
    }
    return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t, cudaStream_t stream) {
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
    return cudaGraphDestroy(runnable);
}
