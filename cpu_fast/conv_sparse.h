// A convolution's products over the non-zero inputs alone, or the non-zero gradients.
#pragma once

#include "cpu_fast/conv_layout.h"

void sparse_reserve(Conv *conv, Reservation *memory);

// Each returns false, and does nothing, if the dense method is the cheaper.
bool sparse_forward(const ConvChunk *chunk);
bool sparse_backward(const ConvChunk *chunk);
