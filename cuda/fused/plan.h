// The backend's plan. Only the tuner and the tests look inside.
#pragma once

#include "cuda/fused/launches.h"

// A span is run as graphs of 32, 8, 2 and 1 steps. Within a graph, kernels overlap across steps.
enum { GRAPH_SIZES = 4, INFER_ROUND_STEPS = 8 };

struct Plan {
    PlanRequest request;
    Gpu gpu;
    Card card;
    Queue queue;
    PackedNetwork packed;
    Weights weights;
    Program training, inference;
    cudaGraphExec_t graphs[GRAPH_SIZES];
    Launches *launches; // scratch
    float *staging;     // on the host: a vector of packed parameters
    Sample *infer_samples;
};
