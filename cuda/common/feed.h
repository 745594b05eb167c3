// The images, and a span's steps and samples, on the card. A graph is captured once, so its
// kernels cannot take a step's values as arguments: they read them from here, at `cursor`.
#pragma once

#include "cuda/common/gpu.h"

BEGIN_C

// Device pointers; small enough to pass to a kernel by value.
typedef struct {
    uint8_t *pixels[2]; // by Split: [count, channels, height, width]
    int *cursor;        // the step of the span that is running; the backend's kernels advance it
    Step *steps;        // [MAX_SPAN_STEPS]
    Sample *samples;    // step i's begin at i * batch, as only a span's last step can be short
    float *losses;      // [MAX_SPAN_STEPS]
} Feed;

void feed_lay_out(Feed *feed, const PlanRequest *request, int batch, Arena *arena);
Status feed_upload_images(const Feed *feed, const Gpu *gpu, const PlanRequest *request,
                          Error *error);

// These queue work: setting the cursor to 0; the upload of some of a span's steps with their
// samples; and both, for a whole span.
Status feed_rewind(const Feed *feed, const Gpu *gpu, Error *error);
Status feed_upload_steps(const Feed *feed, const Span *span, int first, int end,
                         cudaStream_t stream, Error *error);
Status feed_begin_span(const Feed *feed, const Gpu *gpu, const Span *span, Error *error);

// Does the span's chore, waits for the stream, and fetches the losses.
Status feed_end_span(const Feed *feed, const Gpu *gpu, const Span *span, Error *error);

END_C
