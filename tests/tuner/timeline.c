// Where a step's time goes: when the blocks of each kernel reach each phase, in a running graph.
#include <stdio.h>
#include <stdlib.h>

#include "tests/tuner/bench.h"

enum { STEPS = 6, WATCHED_STEP = 4, MOST_BLOCKS = 1 << 16, MOST_MULTIPROCESSORS = 512 };

typedef struct {
    Plan *plan;
    Timeline *on_card;
} Recording;

static Status enqueue_watched(void *context, Error *error) {
    const Recording *recording = context;
    Launches *list = recording->plan->launches;
    for (int step = 0, used = 0; step < STEPS; step++) {
        launches_of_step(&recording->plan->training, SPLIT_TRAIN, 1 + step % 2, STEPS, list);
        for (Launch *launch = list->launches; launch < list->launches + list->count; launch++) {
            if (step == WATCHED_STEP) {
                launch->job.timeline = recording->on_card + used;
                used += launch_blocks(launch);
                if (used > MOST_BLOCKS) return FAIL(error, STATUS_FAILED, "too many blocks");
            }
        }
        TRY(queue_step(&recording->plan->queue, list, error));
    }
    return STATUS_OK;
}

static void print_launch(const Launch *launch, const Timeline *blocks, uint32_t zero) {
    int count = launch_blocks(launch), loads[MOST_MULTIPROCESSORS] = {0}, busiest = 0;
    printf("%c%-23s", launch->leads ? ' ' : '+', launch->name);
    for (int phase = 0; phase < PHASES; phase++) {
        double sum = 0, last = -INFINITY;
        for (int i = 0; i < count; i++) {
            double time = (int32_t)(blocks[i].nanoseconds[phase] - zero) / 1e3;
            sum += time;
            last = fmax(last, time);
        }
        if (blocks[0].nanoseconds[phase])
            printf(" %6.1f/%-6.1f", sum / count, last);
        else
            printf("%14s", "");
    }
    for (int i = 0; i < count; i++)
        busiest = max_int(busiest, ++loads[blocks[i].multiprocessor % MOST_MULTIPROCESSORS]);
    printf(" %d/%d\n", busiest, count);
}

static Status record(Recording *recording, Timeline *blocks, Error *error) {
    const Gpu *gpu = &recording->plan->gpu;
    size_t bytes = MOST_BLOCKS * sizeof *blocks;
    CUDA_TRY(cudaMalloc((void **)&recording->on_card, bytes));
    CUDA_TRY(cudaMemsetAsync(recording->on_card, 0, bytes, gpu->stream));
    cudaGraphExec_t graph = NULL;
    Status status = gpu_capture(gpu, enqueue_watched, recording, &graph, error);
    for (int round = 0; round < 3 && status == STATUS_OK; round++)
        if (cudaGraphLaunch(graph, gpu->stream) != cudaSuccess)
            status = FAIL(error, STATUS_FAILED, "the graph did not start");
    if (status == STATUS_OK) status = gpu_copy(gpu, blocks, recording->on_card, bytes, error);
    if (graph) cudaGraphExecDestroy(graph);
    return status;
}

Status print_timeline(Bench *bench, Error *error) {
    Timeline *blocks;
    ALLOCATE(blocks, MOST_BLOCKS, "the timeline", error);
    Recording recording = {bench->plan, NULL};
    Status status = record(&recording, blocks, error);
    if (status == STATUS_OK) {
        printf("%-26s%-14s%-14s%-14s%-14s%-13s%s\n", "mean/last block, us", "prepared", "begun",
               "fetched", "multiplied", "ended", "most on one SM/blocks");
        const Launches *list = bench->plan->launches;
        for (int i = 0, used = 0; i < list->count; used += launch_blocks(&list->launches[i++]))
            print_launch(&list->launches[i], blocks + used, blocks[0].nanoseconds[PHASE_BEGUN]);
    }
    if (recording.on_card) cudaFree(recording.on_card);
    free(blocks);
    return status;
}
