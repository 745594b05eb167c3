#include "tests/tuner/bench.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS = 8, REPEATS = 10, PART_BYTES = 48 << 20, TRAINING_STEPS = 384 };

// The recipe's data where it is at hand, or else synthetic images of its shape.
static Status load_data(const char *name, Dataset *data, Error *error) {
    if (strcmp(data->name, name) == 0) return STATUS_OK;
    dataset_destroy(data);
    if (dataset_load(&(DataRequest){.name_or_path = name}, data, error) == STATUS_OK)
        return STATUS_OK;
    dataset_destroy(data);
    TRY(dataset_load(&(DataRequest){"synthetic", .stands_for = name}, data, error));
    copy_string(data->name, sizeof data->name, name);
    return STATUS_OK;
}

Status bench_load(const char *recipe, Precision precision, Dataset *data, Bench *bench,
                  Error *error) {
    TRY(recipe_load(recipe, &bench->recipe, error));
    TRY(load_data(bench->recipe.data.name, data, error));
    bench->data = data;
    TRY(network_build(&bench->recipe, data->shape, data->classes, &bench->network, error));
    TRY(timetable_make(&bench->recipe, data->train.count, &bench->timetable, error));
    bench->request = (PlanRequest){.network = &bench->network,
                                   .images = {{data->train.pixels, data->train.count}},
                                   .batch = bench->timetable.batch,
                                   .precision = precision};
    return STATUS_OK;
}

// The sparse kernels' time depends on the gradients, so the network first learns a little. The
// steps that then stay on the card have a learning rate of 0: the weights stay sound whatever is
// run.
static Status train_a_little(Bench *bench, Sample *samples, Error *error) {
    Step steps[TRAINING_STEPS];
    float losses[TRAINING_STEPS];
    int count = min_int(TRAINING_STEPS, bench->timetable.epoch_steps);
    if (count <= STEPS) return FAIL(error, STATUS_BAD_INPUT, "an epoch has too few steps to time");
    Span span = {count, steps, sampler_draw(&bench->sampler, 0, count, steps, samples), samples,
                 .losses = losses};
    TRY(NARROW_PATH.train(bench->plan, &span, error));
    for (int i = 0; i < count; i++)
        for (int group = 0; group < bench->network.group_count; group++)
            steps[i].rates[group].lr = steps[i].rates[group].adam_rate = 0;
    return feed_begin_span(&bench->plan->training.feed, &bench->plan->gpu, &span, error);
}

Status bench_open(Bench *bench, Error *error) {
    const PlanRequest *request = &bench->request;
    const Backend *backend = &NARROW_PATH;
    TRY(backend->create(request, &bench->plan, error));
    TRY(state_create(&bench->network, &bench->state, error));
    state_initialize(&bench->state, &bench->recipe, &bench->network, 1);
    TRY(backend->write_state(bench->plan, &bench->state, error));
    CUDA_TRY(cudaEventCreate(&bench->start));
    CUDA_TRY(cudaEventCreate(&bench->stop));
    TRY(sampler_create(&bench->recipe, &bench->network, &bench->timetable,
                       bench->data->train.labels, 1, &bench->sampler, error));
    Sample *samples;
    ALLOCATE(samples, (size_t)TRAINING_STEPS * (size_t)request->batch, "the samples", error);
    Status status = train_a_little(bench, samples, error);
    free(samples);
    return status;
}

void bench_close(Bench *bench) {
    for (int s = 0; s < MAX_LAYERS; s++)
        for (int i = 0; i < 2; i++)
            if (bench->parts[s][i]) cudaFree(bench->parts[s][i]);
    if (bench->start) cudaEventDestroy(bench->start);
    if (bench->stop) cudaEventDestroy(bench->stop);
    NARROW_PATH.destroy(bench->plan);
    state_destroy(&bench->state);
    sampler_destroy(&bench->sampler);
}

bool bench_use(Bench *bench, int stage, const Choice *choice, Error *error) {
    Plan *plan = bench->plan;
    StagePlan *own = &plan->training.plans[stage];
    const Problem *problem = &choice->problem;
    bool gradient = problem->kind == WEIGHT_GRADIENT, in_parts = choice->tiling.parts > 1;
    int numbers = gradient ? plan->packed.stages[stage].count : problem->batch * problem->channels;
    float **room = &bench->parts[stage][gradient];
    if (in_parts && (double)numbers * choice->tiling.parts * sizeof(float) > PART_BYTES)
        return false;
    if (in_parts && !*room && cudaMalloc((void **)room, PART_BYTES) != cudaSuccess) return false;
    own->choices[problem->kind] = *choice;
    if (problem->kind != INPUT_GRADIENT)
        *(gradient ? &own->gradient_parts : &own->sum_parts) = in_parts ? *room : NULL;
    launches_of_step(&plan->training, SPLIT_TRAIN, 0, 1, plan->launches);
    return launches_prepare(plan->launches, &plan->card, error) == STATUS_OK;
}

typedef struct {
    Bench *bench;
    int levels;
    const Launch *launch;
} Work;

static Status enqueue_steps(void *context, Error *error) {
    const Work *work = context;
    Plan *plan = work->bench->plan;
    for (int step = 0; step < STEPS; step++) {
        // Always a step from the middle of a graph, so there is no first gather and no advance.
        launches_of_step(&plan->training, SPLIT_TRAIN, 1 + step % 2, STEPS, plan->launches);
        Launches *list = plan->launches;
        while (list->count && list->launches[list->count - 1].level >= work->levels)
            list->count--;
        TRY(queue_step(&plan->queue, list, error));
    }
    return STATUS_OK;
}

static Status enqueue_repeats(void *context, Error *error) {
    const Work *work = context;
    Launch launch = *work->launch;
    if (launch.job.order != ORDER_SERIAL) launch.job.order = ORDER_LEADS_LATE;
    // Repeats are not to linger, nor to be doubled up on a multiprocessor (overlap.cuh).
    const Card *card = &work->bench->plan->card;
    launch.job.linger_cycles = 0;
    if (card->overlap && launch_blocks(&launch) <= card->multiprocessors)
        launch.shared_bytes = max_int(launch.shared_bytes, card->multiprocessor_shared_bytes / 2);
    for (int i = 0; i < REPEATS; i++)
        TRY(launch_enqueue(&launch, work->bench->plan->gpu.stream, error));
    return STATUS_OK;
}

static Status replay(Bench *bench, cudaGraphExec_t graph, int rounds, double *time, Error *error) {
    cudaStream_t stream = bench->plan->gpu.stream;
    for (int round = -1; round < rounds; round++) {
        if (round == 0) CUDA_TRY(cudaEventRecord(bench->start, stream));
        CUDA_TRY(cudaGraphLaunch(graph, stream));
    }
    CUDA_TRY(cudaEventRecord(bench->stop, stream));
    CUDA_TRY(cudaStreamSynchronize(stream));
    float milliseconds;
    CUDA_TRY(cudaEventElapsedTime(&milliseconds, bench->start, bench->stop));
    *time = 1e3 * milliseconds / rounds;
    return STATUS_OK;
}

static Status measure(Enqueue *enqueue, Work work, int rounds, int pieces, double *time,
                      Error *error) {
    cudaGraphExec_t graph = NULL;
    *time = 0;
    Status status = gpu_capture(&work.bench->plan->gpu, enqueue, &work, &graph, error);
    if (status == STATUS_OK) status = replay(work.bench, graph, rounds, time, error);
    if (graph) cudaGraphExecDestroy(graph);
    *time /= pieces;
    return status;
}

Status bench_step(Bench *bench, int levels, int rounds, double *time, Error *error) {
    return measure(enqueue_steps, (Work){bench, levels, NULL}, rounds, STEPS, time, error);
}

Status bench_launch(Bench *bench, const Launch *launch, double *time, Error *error) {
    return measure(enqueue_repeats, (Work){bench, 0, launch}, 2, REPEATS, time, error);
}
