// A sparse 3x3 convolution whose filters outgrow the first-level cache, in blocks that fit it.
#pragma once

#include "cpu_fast/conv_layout.h"

// The results, and the input's gradient. Each returns false, and does nothing, for another kind of
// convolution.
bool spread_forward(const ConvChunk *chunk);
bool spread_backward(const ConvChunk *chunk);
