// A step's list of launches while it is made, and each stage's buffers as the kernels name them.
#pragma once

#include "cuda/fused/launch.h"
#include "cuda/fused/program.h"

typedef struct {
    const Program *program;
    const StepInputs *inputs;
    Launches *list;
    bool bf16;
    int level; // the latest
} Builder;

Launch *add_launch(Builder *builder, const char *name, const void *kernel, int blocks, int threads);
void lead(Builder *builder, Launch *launch); // opens a level with it

// Gives the launch every size; its buffers are the caller's to fill in.
Launch *add_product(Builder *builder, int stage, ProductKind kind);

// Enough blocks for each image that a thread takes a few quads.
void spread_over_image(Launch *launch, const PaddedTensor *tensor);

const Optimizer *optimizer_of(const Builder *builder, int stage);
const GroupStep *group_step_of(const Builder *builder, int stage);
Parameters parameters_of(const Builder *builder, int stage);
void *working_weights(const Builder *builder, int stage);
Source input_of(const Builder *builder, int stage);
Source parts_of(const Builder *builder, int stage);
Epilogue epilogue_of(const Builder *builder, int stage);
Gate gate_of(const Builder *builder, int stage); // none for stage -1
