#include "cuda/fused/narrow.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/fused/plan.h"

static const int GRAPH_STEPS[GRAPH_SIZES] = {32, 8, 2, 1};

// What a card can do also depends on the code that the build has for it: PTX for an older
// architecture runs, but without the newer instructions.
static Status survey_card(Plan *plan, Error *error) {
    const struct cudaDeviceProp *properties = &plan->gpu.properties;
    struct cudaFuncAttributes code;
    CUDA_TRY(cudaFuncGetAttributes(&code, advance_kernel()));
    int driver;
    CUDA_TRY(cudaDriverGetVersion(&driver));
    // A graph keeps programmatic dependent launches from CUDA 12.3 on.
    bool graphs_overlap = min_int(driver, CUDART_VERSION) >= 12030;
    const char *setting = getenv("EPOCHAL_FUSED_PORTABLE");
    bool portable = setting && *setting && strcmp(setting, "0") != 0;
    plan->card = (Card){
        .multiprocessors = properties->multiProcessorCount,
        .block_shared_bytes = (int)(portable || !properties->sharedMemPerBlockOptin
                                        ? properties->sharedMemPerBlock
                                        : properties->sharedMemPerBlockOptin),
        .multiprocessor_shared_bytes = (int)properties->sharedMemPerMultiprocessor,
        .async_copies = !portable && code.ptxVersion >= 80,
        .overlap = !portable && code.ptxVersion >= 90 && graphs_overlap,
        .tuned = !portable,
        .has_trunk = !portable,
        .kind = CARD_CLASS(code.ptxVersion),
    };
    // Code for 8.x plans for no more than those cards have, so that a later one runs it as they do.
    if (plan->card.kind == CARDS_99_KB)
        plan->card.block_shared_bytes = min_int(plan->card.block_shared_bytes, 163 << 10);
    if (plan->request.precision == PRECISION_BF16 && code.ptxVersion < 80)
        return FAIL(error, STATUS_UNAVAILABLE,
                    "bf16 needs compute capability 8.0; %s has %d.%d and runs code built for %d.%d",
                    properties->name, properties->major, properties->minor, code.ptxVersion / 10,
                    code.ptxVersion % 10);
    return STATUS_OK;
}

static bool trains(const Plan *plan) {
    return plan->request.images[SPLIT_TRAIN].count > 0;
}

static size_t span_samples(const Plan *plan, int batch) {
    size_t most = (size_t)batch * MAX_SPAN_STEPS, images = plan->request.images[SPLIT_TRAIN].count;
    return most < images ? most : images;
}

static size_t infer_round_samples(const Plan *plan) {
    return (size_t)plan->inference.batch * INFER_ROUND_STEPS;
}

// Inference takes 256 images at a time, or fewer where they are few or large. Large ones come no
// more at a time than in training, so that a smaller batch always needs less memory.
static int inference_batch(const Plan *plan, int training_batch) {
    const Images *images = plan->request.images;
    size_t most = images[images[SPLIT_TEST].count > images[SPLIT_TRAIN].count].count;
    int small = (int)((1 << 23) / plan->packed.largest_tensor);
    int large = (int)((1 << 25) / plan->packed.largest_tensor);
    int batch =
        min_int(max_int(small, min_int(large, training_batch)), most < 256 ? (int)most : 256);
    return max_int(batch, 1);
}

static void lay_out(void *context, int batch, Arena *arena) {
    Plan *plan = context;
    size_t count = plan->packed.parameter_count;
    plan->weights.master = arena_take(arena, count, sizeof(float));
    for (int slot = 0; slot < plan->request.network->slots; slot++)
        plan->weights.slots[slot] = arena_take(arena, count, sizeof(float));
    if (plan->request.precision == PRECISION_BF16)
        plan->weights.rounded = arena_take(arena, count, sizeof(uint16_t));

    Program *training = &plan->training, *inference = &plan->inference;
    feed_lay_out(&training->feed, &plan->request, batch, arena);
    Error ignored; // another batch is only being measured, for advice on what would fit
    if (inference_batch(plan, batch) != inference->batch)
        (void)program_plan(inference, inference_batch(plan, batch), &ignored);
    if (trains(plan)) {
        if (batch != training->batch) (void)program_plan(training, batch, &ignored);
        program_lay_out(training, span_samples(plan, batch), arena);
    }
    inference->feed = training->feed;
    inference->feed.samples = arena_take(arena, infer_round_samples(plan), sizeof(Sample));
    program_lay_out(inference, infer_round_samples(plan), arena);
}

typedef struct {
    Plan *plan;
    int steps;
} GraphRequest;

static Status enqueue_graph(void *context, Error *error) {
    const GraphRequest *graph = context;
    Plan *plan = graph->plan;
    return launches_enqueue(&plan->training, SPLIT_TRAIN, graph->steps, plan->launches,
                            &plan->queue, error);
}

static Status prepare_training(Plan *plan, Error *error) {
    TRY(gpu_copy(&plan->gpu, plan->training.dropout_layers, plan->packed.dropout_layers,
                 (size_t)plan->packed.dropout_count * sizeof(int), error));
    launches_of_step(&plan->training, SPLIT_TRAIN, 0, 1, plan->launches);
    TRY(launches_prepare(plan->launches, &plan->card, error));
    for (int size = 0; size < GRAPH_SIZES; size++) {
        GraphRequest graph = {plan, GRAPH_STEPS[size]};
        TRY(gpu_capture(&plan->gpu, enqueue_graph, &graph, &plan->graphs[size], error));
    }
    return STATUS_OK;
}

static Status plan_programs(Plan *plan, int batch, Error *error) {
    Program *programs[] = {&plan->inference, &plan->training};
    for (int i = 0; i <= trains(plan); i++) {
        Program *program = programs[i];
        program->request = &plan->request;
        program->packed = &plan->packed;
        program->card = &plan->card;
        program->weights = &plan->weights;
        program->trains = i;
        TRY(program_plan(program, i ? batch : inference_batch(plan, batch), error));
    }
    return STATUS_OK;
}

// The kernels index a tensor with 31 bits. The batch that a refusal names must fit memory as well.
static Status plan_and_allocate(Plan *plan, Error *error) {
    static const char TOO_LARGE[] = "a layer's output for one batch has 2^31 numbers or more";
    int batch = min_int(plan->request.batch, (int)(INT_MAX / plan->packed.largest_tensor));
    if (batch == 0) return FAIL(error, STATUS_UNAVAILABLE, "%s, even at --batch 1", TOO_LARGE);
    TRY(plan_programs(plan, batch, error));
    Status status = gpu_allocate(&plan->gpu, lay_out, plan, batch, error);
    if (batch == plan->request.batch || !trains(plan)) return status;
    if (status == STATUS_OK)
        return FAIL(error, STATUS_UNAVAILABLE, "%s; --batch %d fits", TOO_LARGE, batch);
    return FAIL(error, status, "%s, and at --batch %d there is %s", TOO_LARGE, batch,
                error->message);
}

static Status narrow_create(const PlanRequest *request, Plan **made, Error *error) {
    ALLOCATE(*made, 1, "the plan", error);
    Plan *plan = *made;
    plan->request = *request;
    TRY(narrow_accepts(request, error));
    TRY(packing_plan(request->network, request->precision == PRECISION_BF16, &plan->packed, error));
    TRY(gpu_open(request->device, &plan->gpu, error));
    TRY(survey_card(plan, error));
    TRY(queue_open(plan->gpu.stream, &plan->card, &plan->queue, error));
    TRY(plan_and_allocate(plan, error));

    ALLOCATE(plan->launches, 1, "the launches", error);
    ALLOCATE(plan->staging, plan->packed.parameter_count, "the packed parameters", error);
    ALLOCATE(plan->infer_samples, infer_round_samples(plan), "the images to classify", error);
    TRY(feed_upload_images(&plan->training.feed, &plan->gpu, request, error));
    launches_of_step(&plan->inference, SPLIT_TEST, 0, 1, plan->launches);
    TRY(launches_prepare(plan->launches, &plan->card, error));
    if (trains(plan)) TRY(prepare_training(plan, error));
    CUDA_TRY(cudaStreamSynchronize(plan->gpu.stream));
    return STATUS_OK;
}

static void narrow_describe(const Plan *plan, PlanInfo *info) {
    gpu_describe(&plan->gpu, info);
    launches_of_step(trains(plan) ? &plan->training : &plan->inference, SPLIT_TRAIN, 0, 1,
                     plan->launches);
    size_t room = sizeof info->algorithms;
    size_t at = (size_t)snprintf(
        info->algorithms, room, "%s copies, %s launches, %d KB of shared memory\n",
        plan->card.async_copies ? "asynchronous" : "plain",
        plan->card.overlap ? "overlapped" : "serial", plan->card.block_shared_bytes / 1024);
    const Trunk *trunk = &plan->training.trunk;
    if (trunk->count)
        at += (size_t)snprintf(info->algorithms + at, room - at,
                               "trunk: %d convolutions, %d of them an image to a block\n",
                               trunk->count, trunk->resident);
    for (int i = 0; i < plan->launches->count && at < room; i++) {
        const Launch *launch = &plan->launches->launches[i];
        if (!launch->choice) continue;
        const Tiling *t = &launch->choice->tiling;
        at += (size_t)snprintf(
            info->algorithms + at, room - at,
            "%s: %s, %dx%dx%d blocks, %dx%dx%d warps of %dx%d, %dx%dx%d pixels\n", launch->name,
            launch->choice->entry < 0 ? "general" : "specialised", launch->job.grid.x,
            launch->job.grid.y, launch->job.grid.z, t->warps_m, t->warps_n, t->warps_k,
            t->warp_rows, t->warp_columns, t->images, t->rows, t->columns);
    }
}

// To the nearest, and ties to even, as the kernels round.
static uint16_t round_to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7FFF : (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static Status write_vector(Plan *plan, float *target, const float *vector, Error *error) {
    size_t bytes = plan->packed.parameter_count * sizeof(float);
    memset(plan->staging, 0, bytes);
    pack_parameters(&plan->packed, vector, plan->staging);
    return gpu_copy(&plan->gpu, target, plan->staging, bytes, error);
}

static Status read_vector(Plan *plan, const float *source, float *vector, Error *error) {
    TRY(gpu_copy(&plan->gpu, plan->staging, source, plan->packed.parameter_count * sizeof(float),
                 error));
    unpack_parameters(&plan->packed, plan->staging, vector);
    return STATUS_OK;
}

static Status narrow_write_state(Plan *plan, const State *state, Error *error) {
    for (int slot = 0; slot < plan->request.network->slots; slot++)
        TRY(write_vector(plan, plan->weights.slots[slot], state->slots[slot], error));
    TRY(write_vector(plan, plan->weights.master, state->parameters, error));
    if (!plan->weights.rounded) return STATUS_OK;
    char *halves = (char *)plan->staging; // in place: each is written behind the float just read
    for (size_t i = 0; i < plan->packed.parameter_count; i++) {
        uint16_t rounded = round_to_bf16(plan->staging[i]);
        memcpy(halves + i * sizeof rounded, &rounded, sizeof rounded);
    }
    TRY(gpu_copy(&plan->gpu, plan->weights.rounded, halves,
                 plan->packed.parameter_count * sizeof(uint16_t), error));
    if (!trains(plan)) return STATUS_OK;
    return launches_copy_weights(&plan->training, plan->launches, plan->gpu.stream, error);
}

static Status narrow_read_state(Plan *plan, State *state, Error *error) {
    for (int slot = 0; slot < plan->request.network->slots; slot++)
        TRY(read_vector(plan, plan->weights.slots[slot], state->slots[slot], error));
    return read_vector(plan, plan->weights.master, state->parameters, error);
}

// Uploading an epoch's samples takes as long as ten steps, so most go up behind the first graph.
static Status narrow_train(Plan *plan, const Span *span, Error *error) {
    const Feed *feed = &plan->training.feed;
    cudaStream_t stream = plan->gpu.stream, branch = plan->queue.branches[0];
    int uploaded = min_int(span->step_count, GRAPH_STEPS[0]);
    TRY(feed_rewind(feed, &plan->gpu, error));
    TRY(feed_upload_steps(feed, span, 0, uploaded, stream, error));
    for (int size = 0, done = 0; size < GRAPH_SIZES; size++)
        for (; done + GRAPH_STEPS[size] <= span->step_count; done += GRAPH_STEPS[size]) {
            if (done == uploaded) {
                TRY(feed_upload_steps(feed, span, done, span->step_count, branch, error));
                CUDA_TRY(cudaStreamSynchronize(branch));
            }
            CUDA_TRY(cudaGraphLaunch(plan->graphs[size], stream));
        }
    return feed_end_span(&plan->training.feed, &plan->gpu, span, error);
}

static Status narrow_infer(Plan *plan, Split split, const Sample *samples, size_t count,
                           float *logits, Error *error) {
    const Program *program = &plan->inference;
    size_t classes = (size_t)plan->request.network->classes, round = infer_round_samples(plan);
    for (size_t done = 0; done < count; done += round) {
        Step steps[INFER_ROUND_STEPS];
        Span span = {.steps = steps,
                     .sample_count = count - done < round ? count - done : round,
                     .samples = plan->infer_samples};
        for (size_t i = 0; i < span.sample_count; i++)
            plan->infer_samples[i] = samples[done + i];
        for (int left = (int)span.sample_count; left > 0; left -= program->batch)
            steps[span.step_count++] = (Step){.count = min_int(left, program->batch)};
        TRY(feed_begin_span(&program->feed, &plan->gpu, &span, error));
        TRY(launches_enqueue(program, split, span.step_count, plan->launches, &plan->queue, error));
        TRY(gpu_copy(&plan->gpu, logits + done * classes, program->results,
                     span.sample_count * classes * sizeof(float), error));
    }
    return STATUS_OK;
}

static void narrow_destroy(Plan *plan) {
    if (!plan) return;
    for (int size = 0; size < GRAPH_SIZES; size++)
        if (plan->graphs[size]) cudaGraphExecDestroy(plan->graphs[size]);
    queue_close(&plan->queue);
    gpu_close(&plan->gpu);
    free(plan->launches);
    free(plan->staging);
    free(plan->infer_samples);
    free(plan);
}

const Backend NARROW_PATH = {
    .name = "fused",
    .precisions = 1u << PRECISION_FP32 | 1u << PRECISION_BF16,
    .create = narrow_create,
    .describe = narrow_describe,
    .write_state = narrow_write_state,
    .read_state = narrow_read_state,
    .train = narrow_train,
    .infer = narrow_infer,
    .destroy = narrow_destroy,
};
