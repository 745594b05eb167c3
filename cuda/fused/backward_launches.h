// The launches of a step's backward pass and of its updates.
#pragma once

#include "cuda/fused/builder.h"

// The input gradients are the chain that the step waits on, and the weight gradients run beside it.
void add_backward_pass(Builder *builder);
