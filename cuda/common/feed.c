#include "cuda/common/feed.h"

static size_t image_bytes(const PlanRequest *request, int split) {
    return request->images[split].count * (size_t)shape_size(request->network->input.shape);
}

void feed_lay_out(Feed *feed, const PlanRequest *request, int batch, Arena *arena) {
    for (int split = 0; split < 2; split++)
        feed->pixels[split] = (uint8_t *)arena_take(arena, image_bytes(request, split), 1);
    size_t samples = (size_t)batch * MAX_SPAN_STEPS, images = request->images[SPLIT_TRAIN].count;
    if (samples > images + (size_t)batch) samples = images + (size_t)batch;
    feed->cursor = (int *)arena_take(arena, 1, sizeof(int));
    feed->steps = (Step *)arena_take(arena, MAX_SPAN_STEPS, sizeof(Step));
    feed->samples = (Sample *)arena_take(arena, samples, sizeof(Sample));
    feed->losses = (float *)arena_take(arena, MAX_SPAN_STEPS, sizeof(float));
}

Status feed_upload_images(const Feed *feed, const Gpu *gpu, const PlanRequest *request,
                          Error *error) {
    for (int split = 0; split < 2; split++)
        TRY(gpu_copy(gpu, feed->pixels[split], request->images[split].pixels,
                     image_bytes(request, split), error));
    return STATUS_OK;
}

Status feed_upload_steps(const Feed *feed, const Span *span, int first, int end,
                         cudaStream_t stream, Error *error) {
    size_t batch = (size_t)span->steps[0].count, first_sample = (size_t)first * batch;
    size_t end_sample = end == span->step_count ? span->sample_count : (size_t)end * batch;
    CUDA_TRY(cudaMemcpyAsync(feed->steps + first, span->steps + first,
                             (size_t)(end - first) * sizeof(Step), cudaMemcpyHostToDevice, stream));
    CUDA_TRY(cudaMemcpyAsync(feed->samples + first_sample, span->samples + first_sample,
                             (end_sample - first_sample) * sizeof(Sample), cudaMemcpyHostToDevice,
                             stream));
    return STATUS_OK;
}

Status feed_rewind(const Feed *feed, const Gpu *gpu, Error *error) {
    CUDA_TRY(cudaMemsetAsync(feed->cursor, 0, sizeof(int), gpu->stream));
    return STATUS_OK;
}

Status feed_begin_span(const Feed *feed, const Gpu *gpu, const Span *span, Error *error) {
    TRY(feed_rewind(feed, gpu, error));
    return feed_upload_steps(feed, span, 0, span->step_count, gpu->stream, error);
}

Status feed_end_span(const Feed *feed, const Gpu *gpu, const Span *span, Error *error) {
    if (span->meanwhile.run) span->meanwhile.run(span->meanwhile.context);
    return gpu_copy(gpu, span->losses, feed->losses, (size_t)span->step_count * sizeof(float),
                    error);
}
