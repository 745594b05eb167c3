// Measures the cpu backend on real data, for docs/cpu.md.
//
//   cpu_profile layers RECIPE THREADS [STEPS]    each stage's time beside its limits
//   cpu_profile scaling RECIPE THREADS [STEPS]   the gain over one thread, beside a bare FMA loop's
//
// STEPS defaults to the first epoch. In `layers`, "done" is the time that a stage's multiply-adds
// would take at the FMA loop's rate, and "dense" the same for those of the dense network.
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "cpu_fast/cpu.h"
#include "cpu_fast/kernel_choice.h"
#include "cpu_fast/plan.h"
#include "data/load.h"
#include "model/sampler.h"

enum { CHAINS = 12, LOOP_ROUNDS = 100000, LOOPS_A_THREAD = 100, PARTS = 15 };

static Recipe recipe;
static Dataset dataset;
static Network network;
static Timetable timetable;
static Sampler sampler;
static State state;
static Sample *samples;
static const Kernels *kernels;
static Error error;

static void require(Status status) {
    if (status == STATUS_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit((int)status);
}

#define FMA_LOOP(name, lanes, attributes)                                                          \
    static __attribute__(attributes) void name(void) {                                             \
        typedef float Vector __attribute__((vector_size(4 * (lanes))));                            \
        volatile Vector seed = {1};                                                                \
        Vector sums[CHAINS], factor = seed;                                                        \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = seed;                  \
        for (int round = 0; round < LOOP_ROUNDS; round++) {                                        \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) {                            \
                sums[i] = sums[i] * factor + factor;                                               \
            }                                                                                      \
        }                                                                                          \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) seed = sums[i];                  \
    }

FMA_LOOP(loop_of_4, 4, ())
#ifdef __x86_64__
FMA_LOOP(loop_of_8, 8, (target("avx2,fma")))
FMA_LOOP(loop_of_16, 16, (target("avx512f")))
#endif

static void loop_task(void *context, int task, int thread) {
    (void)context, (void)task, (void)thread;
#ifdef __x86_64__
    if (kernels->lanes == 16) loop_of_16();
    if (kernels->lanes == 8) loop_of_8();
#endif
    if (kernels->lanes == 4) loop_of_4();
}

// Multiply-adds a second.
static double peak(const Plan *plan) {
    int tasks = LOOPS_A_THREAD * plan->engine.request.threads;
    double start = clock_seconds();
    team_run(plan->engine.team, tasks, loop_task, NULL);
    return (double)tasks * LOOP_ROUNDS * CHAINS * kernels->lanes / (clock_seconds() - start);
}

// A copy of the kernels that counts its multiply-adds.
static double multiply_adds;

static double read_multiply_adds(void) {
    return multiply_adds;
}

static void count_dense(const Product *product) {
    multiply_adds += (double)product->rows * product->depth * product->width;
    kernels->multiply(product);
}

static void count_sparse(const Product *product, const Lists *lists) {
    multiply_adds += (double)(lists->starts[product->rows] - lists->starts[0]) * product->width *
                     (1 + product->more_layers);
    kernels->multiply_sparse(product, lists);
}

static void count_spread(const Spread *spread, const Lists *lists) {
    for (int row = 0; row < spread->images * spread->height; row++) {
        int y = row % spread->height;
        int kernel_rows =
            min_int(spread->end_row - y, SPREAD_TAPS) - max_int(spread->first_row - y, 0);
        int entries = lists->starts[(row + 1) * spread->width] - lists->starts[row * spread->width];
        multiply_adds += (double)entries * max_int(kernel_rows, 0) * SPREAD_TAPS * spread->pixel;
    }
    kernels->spread(spread, lists);
}

static void count_planes(const PlaneProduct *product) {
    for (int plane = 0; plane < product->planes; plane++) {
        int rows = product->needed ? product->needed[plane].count : product->rows;
        multiply_adds += (double)rows * product->depth * product->width;
    }
    kernels->multiply_planes(product);
}

// Blank windows are counted too, though the kernels skip them.
static int pooled_multiply_adds(const PooledConv *conv, const TailPass *tail) {
    return conv->tap_count * tail->out_height * tail->out_width * tail->pixel;
}

static void count_pooled(const PooledConv *conv, const TailPass *tail, const TailImage *image) {
    multiply_adds += PLACES * pooled_multiply_adds(conv, tail);
    kernels->pooled_forward(conv, tail, image);
}

static void count_pooled_back(const PooledConv *conv, const TailPass *tail,
                              const TailImage *image) {
    multiply_adds += pooled_multiply_adds(conv, tail);
    kernels->pooled_backward(conv, tail, image);
}

static Plan *make_plan(const Kernels *set, int threads) {
    PlanRequest request = {.network = &network,
                           .images = {{dataset.train.pixels, dataset.train.count}},
                           .batch = timetable.batch,
                           .threads = threads};
    Plan *plan;
    require(cpu_plan_create(&request, set, &plan, &error));
    require(cpu_backend()->write_state(plan, &state, &error));
    return plan;
}

static double time_steps(Plan *plan, int first, int end) {
    double start = clock_seconds();
    for (int done = first; done < end; done++) {
        Step step;
        float loss;
        size_t count = sampler_draw(&sampler, done, 1, &step, samples);
        require(
            cpu_backend()->train(plan, &(Span){1, &step, count, samples, .losses = &loss}, &error));
    }
    return clock_seconds() - start;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
    qsort(values, PARTS, sizeof *values, compare);
    return values[PARTS / 2];
}

static void name_node(const Node *node, Text *name) {
    static const char *const HELPERS[NODE_LOSS + 1] = {[NODE_PICTURE] = "input",
                                                       [NODE_COPY] = "copy",
                                                       [NODE_MEASURE] = "batchnorm's sums",
                                                       [NODE_LOSS] = "loss"};
    if (HELPERS[node->kind]) {
        text_printf(name, "%s", HELPERS[node->kind]);
        return;
    }
    const Layer *layers = &network.layers[node->stage->first_layer];
    for (int i = 0; i < node->stage->layer_count; i++) {
        text_printf(name, "%s%s", i ? ", " : "", layers[i].type->word);
        if (layers[i].weight_count) text_printf(name, "%d", layers[i].number);
    }
}

static void print_stages(const Plan *plan, const Plan *counted, int steps, double rate) {
    printf("%-34s %26s   %26s\n", "ms a step", "forward    done   dense",
           "backward    done   dense");
    for (int i = 0; i <= plan->node_count; i++) {
        const Node *node = node_at(plan, min_int(i, plan->node_count - 1));
        Text name = {0};
        if (i < plan->node_count) name_node(node, &name);
        printf("%-34s",
               i < plan->node_count ? text_string(&name) : "update, except large dense layers");
        text_free(&name);
        const Layer *layer = node->layer;
        double uses = 0;
        int passes[2] = {1, 0};
        if (layer && layer_has(layer, TRAIT_PRODUCT)) {
            uses = (double)layer->weight_count * layer->out.height * layer->out.width *
                   timetable.batch;
            passes[1] = weight_needs_gradient(layer, network.trained) +
                        input_needs_gradient(&node->stage->in, network.trained);
        }
        for (int backward = 0; backward < 2; backward++) {
            double spent = 0;
            for (int thread = 0; thread < plan->engine.request.threads; thread++)
                spent +=
                    plan->engine.workers[thread].spent[i][backward] / plan->engine.request.threads;
            printf(" %10.2f %7.2f %7.2f  ", 1e3 * spent / steps,
                   1e3 * counted->engine.workers[0].spent[i][backward] / PARTS / rate,
                   1e3 * uses * passes[backward] / rate);
        }
        printf("\n");
    }
}

static void profile_layers(int threads, int steps) {
    Kernels counting = *kernels;
    counting.multiply = count_dense;
    counting.multiply_sparse = count_sparse;
    counting.spread = count_spread;
    counting.pooled_forward = count_pooled;
    counting.pooled_backward = count_pooled_back;
    counting.multiply_planes = count_planes;
    Plan *plan = make_plan(kernels, threads), *counted = make_plan(&counting, 1);
    plan->engine.meter = clock_seconds, counted->engine.meter = read_multiply_adds;
    double seconds = 0, rates[PARTS];
    for (int part = 0; part < PARTS; part++) {
        int end = steps * (part + 1) / PARTS;
        seconds += time_steps(plan, steps * part / PARTS, end);
        rates[part] = peak(plan);
        require(cpu_backend()->read_state(plan, &state, &error));
        require(cpu_backend()->write_state(counted, &state, &error));
        time_steps(counted, end - 1, end);
    }
    print_stages(plan, counted, steps, median(rates));
    printf("%.2f ms a step on %d threads with %s kernels; the FMA loop does %.0f GFLOP/s\n",
           1e3 * seconds / steps, threads, kernels->name, 2e-9 * median(rates));
    cpu_backend()->destroy(plan);
    cpu_backend()->destroy(counted);
}

// Both plans take the same steps, in turns.
static void profile_scaling(int threads, int steps) {
    Plan *one = make_plan(kernels, 1), *many = make_plan(kernels, threads);
    double gains[PARTS], loop_gains[PARTS], seconds[2] = {0};
    for (int part = 0; part < PARTS; part++) {
        int first = steps * part / PARTS, end = steps * (part + 1) / PARTS;
        double alone = time_steps(one, first, end), loop_alone = peak(one);
        loop_gains[part] = peak(many) / loop_alone;
        double together = time_steps(many, first, end);
        gains[part] = alone / together;
        seconds[0] += alone, seconds[1] += together;
    }
    printf("%s kernels: %.2f ms a step on 1 thread, %.2f on %d; median gain %.2f, the FMA loop's "
           "%.2f\n",
           kernels->name, 1e3 * seconds[0] / steps, 1e3 * seconds[1] / steps, threads,
           median(gains), median(loop_gains));
    cpu_backend()->destroy(one);
    cpu_backend()->destroy(many);
}

static int number(const char *text, int least, int most) {
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < least || value > most)
        require(FAIL(&error, STATUS_BAD_INPUT, "'%s' is not from %d to %d", text, least, most));
    return (int)value;
}

int main(int count, char **arguments) {
    bool layers = count > 1 && strcmp(arguments[1], "layers") == 0;
    if (count < 4 || count > 5 || (!layers && strcmp(arguments[1], "scaling") != 0))
        require(FAIL(&error, STATUS_BAD_INPUT,
                     "usage: cpu_profile layers|scaling RECIPE THREADS [STEPS]"));
    int threads = number(arguments[3], 1, 1024);
    require(recipe_load(arguments[2], &recipe, &error));
    require(dataset_load(&(DataRequest){.name_or_path = recipe.data.name}, &dataset, &error));
    require(network_build(&recipe, dataset.shape, dataset.classes, &network, &error));
    require(kernels_choose(&network, &kernels, &error));
    require(timetable_make(&recipe, dataset.train.count, &timetable, &error));
    require(
        sampler_create(&recipe, &network, &timetable, dataset.train.labels, 0, &sampler, &error));
    require(state_create(&network, &state, &error));
    state_initialize(&state, &recipe, &network, 0);
    samples = allocate((size_t)timetable.batch, sizeof *samples, "the samples", &error);
    require(samples ? STATUS_OK : STATUS_FAILED);
    int steps = count == 5 ? number(arguments[4], PARTS, 10000000) : timetable.epoch_steps;
    (layers ? profile_layers : profile_scaling)(threads, max_int(steps, PARTS));
    return 0;
}
