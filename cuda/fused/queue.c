#include "cuda/fused/queue.h"

Status queue_open(cudaStream_t stream, const Card *card, Queue *queue, Error *error) {
    queue->stream = stream;
    queue->uses_branches = !card->overlap;
    for (int i = 0; i < BRANCHES; i++)
        CUDA_TRY(cudaStreamCreateWithFlags(&queue->branches[i], cudaStreamNonBlocking));
    CUDA_TRY(cudaEventCreateWithFlags(&queue->level_ended, cudaEventDisableTiming));
    CUDA_TRY(cudaEventCreateWithFlags(&queue->branch_ended, cudaEventDisableTiming));
    return STATUS_OK;
}

void queue_close(Queue *queue) {
    for (int i = 0; i < BRANCHES; i++)
        if (queue->branches[i]) cudaStreamDestroy(queue->branches[i]);
    if (queue->level_ended) cudaEventDestroy(queue->level_ended);
    if (queue->branch_ended) cudaEventDestroy(queue->branch_ended);
    *queue = (Queue){0};
}

static Status join_branches(const Queue *queue, int *followers, Error *error) {
    for (int i = 0; i < min_int(*followers, BRANCHES); i++) {
        CUDA_TRY(cudaEventRecord(queue->branch_ended, queue->branches[i]));
        CUDA_TRY(cudaStreamWaitEvent(queue->stream, queue->branch_ended, 0));
    }
    *followers = 0;
    return STATUS_OK;
}

// No later level of a step writes what a follower reads, so only its results are waited for.
Status queue_step(const Queue *queue, const Launches *step, Error *error) {
    int followers = 0; // on the branches
    for (const Launch *launch = step->launches; launch < step->launches + step->count; launch++) {
        cudaStream_t stream = queue->stream;
        if (queue->uses_branches && launch->leads) {
            if (launch->joins) TRY(join_branches(queue, &followers, error));
            CUDA_TRY(cudaEventRecord(queue->level_ended, stream));
        } else if (queue->uses_branches) {
            stream = queue->branches[followers++ % BRANCHES];
            CUDA_TRY(cudaStreamWaitEvent(stream, queue->level_ended, 0));
        }
        TRY(launch_enqueue(launch, stream, error));
    }
    return join_branches(queue, &followers, error);
}
