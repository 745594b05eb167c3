// Hands a step's launches to CUDA, in the order of their levels (overlap.cuh).
//
// Where launches overlap, one stream keeps that order. On other cards the leaders have the stream,
// and each follower goes to a branch beside it, which the stream waits for only when it must. In a
// graph the branches are edges, and cost the host nothing.
#pragma once

#include "cuda/fused/launch.h"

enum { BRANCHES = 3 };

typedef struct {
    cudaStream_t stream, branches[BRANCHES];
    cudaEvent_t level_ended, branch_ended;
    bool uses_branches; // for followers
} Queue;

Status queue_open(cudaStream_t stream, const Card *card, Queue *queue, Error *error);
void queue_close(Queue *queue); // accepts a zeroed or half-opened Queue

Status queue_step(const Queue *queue, const Launches *step, Error *error);
