// The cpu backend with every kernel set, against `ref`, and what it promises beyond `verify`.
#include <float.h>
#include <pthread.h>
#include <time.h>

#include "cpu_fast/cpu.h"
#include "cpu_fast/plan.h"
#include "tests/unit/check.h"
#include "tests/unit/cpu_kernel_sets.h"
#include "train/verify/fixture.h"
#include "train/verify/verify.h"

// Networks that reach the corners of this backend's methods.
static const struct {
    const char *name;
    Shape shape;
    int batch;
    const char *layers;
} CORNERS[] = {
    {"everything",
     {3, 9, 8},
     37,
     "conv 16 pad=same bias=no\nbatchnorm\nrelu\nconv 20\nrelu\nmaxpool 2 pad=same\ndropout 0.2\n"
     "dense 90\nrelu\ndropout 0.5\n"},
    {"winograd-2", {1, 11, 4}, 33, "conv 41\ntanh\nconv 49 pad=same\ngelu\n"},
    {"winograd-2-panels", {1, 6, 5}, 2, "conv 72 kernel=1\ntanh\nconv 81 pad=same\ntanh\n"},
    {"winograd-4", {1, 9, 13}, 33, "conv 17\ntanh\nconv 33 pad=same\ngelu\nconv 16 pad=2\ntanh\n"},
    {"winograd-4-panels", {1, 8, 11}, 2, "conv 72 kernel=1\ntanh\nconv 81 pad=same\ntanh\n"},
    {"winograd-4-blocks", {1, 35, 34}, 2, "conv 16 kernel=1\ntanh\nconv 16 pad=same\navgpool 3\n"},
    {"winograd-4-first-to-learn", {16, 14, 14}, 4, "tanh\nconv 16\ntanh\n"},
    {"sparse-forward",
     {2, 7, 9},
     20,
     "conv 18\ndropout 0.9\nconv 19 pad=same\ndropout 0.9\n"
     "conv 9 kernel=2 pad=same\ndropout 0.9\nconv 5 kernel=3 pad=4\ndropout 0.8\nconv 6 "
     "kernel=4\n"},
    {"sparse-forward-cropped", {1, 9, 9}, 5, "conv 16\ndropout 0.9\nconv 16\navgpool 2 stride=4\n"},
    {"sparse-backward-strided",
     {1, 11, 10},
     5,
     "conv 9\nconv 21 kernel=4 stride=3 pad=1\ndropout 0.9\n"},
    {"sparse-backward-bands",
     {1, 36, 36},
     2,
     "conv 16 kernel=1\nconv 8 pad=same\ndropout 0.9\navgpool 6\n"},
    {"spread-with-every-padding",
     {1, 6, 7},
     9,
     "conv 40 kernel=1\ndropout 0.9\nconv 70 pad=1\ndropout 0.9\nconv 33 pad=4\ndropout 0.9\n"
     "conv 24\ndropout 0.9\nconv 35 pad=2\ndropout 0.9\navgpool 4\n"},
    {"spread-cropped",
     {1, 9, 11},
     5,
     "conv 32 kernel=1\ndropout 0.9\nconv 33\navgpool 2 stride=4\ndropout 0.5\n"},
    {"spread-from-windows",
     {1, 11, 13},
     35,
     "conv 20 kernel=1\ndropout 0.9\nconv 100\nmaxpool 2\ndropout 0.5\n"
     "conv 140 pad=1\nmaxpool 2 pad=same\ndropout 0.5\n"},
    {"spread-beside-a-shortcut",
     {1, 5, 6},
     7,
     "conv 33 kernel=1\nresidual\nconv 33 pad=1\ndropout 0.9\nend\n"
     "residual\nconv 33 kernel=1\nshortcut\nconv 33 pad=1\ndropout 0.9\nend\navgpool 2\n"},
    {"spread-on-one-pixel",
     {3, 1, 1},
     20,
     "conv 48 kernel=1\ndropout 0.9\nconv 48 pad=1\ndropout 0.9\n"},
    {"groups-in-a-shard",
     {1, 3, 3},
     1100,
     "conv 4 kernel=2 bias=no\nbatchnorm\ntanh\nconv 3 kernel=2\n"},
    {"large-dense-panels",
     {1, 13, 10},
     19,
     "dropout 0.7\ndense 129\ndropout 0.7\ndense 193\ntanh\ndense 128\n"},
    {"large-dense-slices-and-parts", {3, 28, 27}, 35, "dropout 0.6\ndense 70\ntanh\n"},
    {"large-dense-then-conv",
     {3, 19, 18},
     6,
     "dense 17\nconv 16 pad=2\ntanh\ndense 120 bias=no\nbatchnorm\n"},
    {"large-dense-learning-deferred",
     {1, 8, 7},
     47,
     "conv 5\ntanh\ndense 130\ndropout 0.7\ndense 129 bias=no\n"},
    {"large-dense-logits", {2, 22, 21}, 9, "conv 7\ntanh\n"},
    {"small-dense-around-conv",
     {3, 4, 4},
     83,
     "dense 17\nconv 16 pad=2\ntanh\ndense 9 bias=no\nbatchnorm\n"},
    {"small-dense-groups-in-a-shard", {1, 3, 3}, 1100, "dense 9\ntanh\ndense 5 bias=no\n"},
    {"pools-in-a-row",
     {3, 12, 13},
     5,
     "batchnorm\nmaxpool 3 stride=1 pad=same\ntanh\n"
     "avgpool 2 stride=3\ndropout 0.3\ndropout 0.2\nrelu\navgpool 3 stride=2 pad=same\n"},
    {"pooled-picture",
     {3, 19, 16},
     5,
     "conv 40 kernel=4 stride=2 pad=1\nmaxpool 2\nrelu\ndropout 0.3\nscale 1.5\n"},
    {"pooled-picture-bias-alone",
     {1, 7, 6},
     5,
     "optimizer none for=conv1.weight\nconv 5\nmaxpool 2\n"},
    {"pooled-windows-cut-short",
     {1, 9, 13},
     35,
     "conv 5 kernel=1\nconv 35 kernel=4 stride=2 pad=2\nmaxpool 2 pad=same\ndropout 0.3\nscale "
     "2\n"},
    {"pooled-bands", {1, 35, 38}, 2, "conv 16 kernel=1\nconv 8\nrelu\nmaxpool 2\navgpool 5\n"},
    {"winograd-4-behind-a-pool", {1, 9, 9}, 33, "conv 16 kernel=1\nconv 17 pad=1\nmaxpool 2\n"},
    {"winners-past-a-byte", {2, 13, 17}, 5, "conv 9 kernel=1\nmaxpool global\n"},
    {"sigmoid-leaves-padding-alone", {2, 5, 6}, 5, "conv 5\nsigmoid\nconv 7\nsilu\nscale -0.5\n"},
    {"sum-with-the-picture",
     {3, 6, 5},
     7,
     "residual\nconv 3 pad=1\nend\ntanh\nresidual\nsilu\nend\nmaxpool 2\n"},
    {"picture-read-three-times",
     {3, 7, 6},
     7,
     "residual\nresidual\nconv 9 stride=2 pad=1\nshortcut pad\nend\ngelu\n"
     "shortcut\navgpool 2 pad=same\nconv 9 kernel=1\nend\n"},
    {"shortcuts",
     {2, 9, 10},
     35,
     "conv 17 pad=1 bias=no\nbatchnorm\ntanh\n"
     "residual\nconv 17 pad=1 bias=no\nbatchnorm\ntanh\nconv 17 pad=1 "
     "bias=no\nbatchnorm\nend\ntanh\n"
     "residual\nconv 22 stride=2 pad=1 bias=no\nbatchnorm\nshortcut pad\nend\nsilu\n"
     "residual\nconv 9 stride=2 pad=1\nshortcut\nconv 9 kernel=1 stride=2 bias=no\nbatchnorm\nend\n"
     "avgpool global\n"},
    {"blocks-nested-and-preactivated",
     {1, 7, 7},
     9,
     "conv 6\nresidual\nbatchnorm\ngelu\nresidual\nconv 6 pad=1\nend\ntanh\ndropout 0.3\nend\n"
     "residual\nconv 6 kernel=5 pad=2\nend\navgpool 2\n"},
    {"dense-blocks",
     {1, 12, 12},
     21,
     "dense 130\nresidual\ndense 130\ntanh\nend\nresidual\ndense 9\nshortcut\ndense 9\nend\n"},
    {"muon-in-every-layout",
     {3, 7, 7},
     21,
     "optimizer muon lr=0.01 steps=3 normalize=yes weight_decay=0.1 "
     "for=conv*.weight,dense1.weight\n"
     "optimizer muon lr=0.01 steps=2 nesterov=no for=dense2.weight,dense3.weight\n"
     "conv 5 pad=1\ntanh\nconv 70 kernel=1\ntanh\nconv 18\ntanh\ndense 67\ntanh\ndense 90\ntanh\n"},
    {"frozen-here-and-there",
     {2, 9, 9},
     21,
     "optimizer none for=conv1.*,bn1.weight,conv3.weight,conv4.bias,dense1.weight,dense2.bias\n"
     "schedule linear steps=1 for=bn1.bias,conv2.*\n"
     "conv 16 bias=no\nbatchnorm\ntanh\nconv 16 pad=1\ntanh\nconv 16 pad=1\ntanh\nconv 16\ntanh\n"
     "dense 70\ntanh\n"},
    {"nothing-learns-at-last",
     {1, 12, 12},
     9,
     "schedule linear steps=1\nconv 4 bias=no\nbatchnorm\ntanh\ndense 70\n"},
};

static const Kernels *kernels;
static bool corners_only;
static int tiles_used, pooled_used, dense_kinds_used, case_step = 1, sets_tested;
static atomic_bool spread_used;

static void watch_spread(const Spread *spread, const Lists *lists) {
    spread_used = true;
    kernels->spread(spread, lists);
}

static Status create_with_set(const PlanRequest *request, Plan **plan, Error *error) {
    static Kernels watched;
    watched = *kernels;
    watched.spread = watch_spread;
    TRY(cpu_plan_create(request, &watched, plan, error));
    for (const AnyNode *any = (*plan)->nodes; any->node.kind != NODE_LOSS; any++) {
        NodeKind kind = any->node.kind;
        if (kind == NODE_CONV) tiles_used |= 1 << any->conv.tile;
        if (kind == NODE_CONV) pooled_used |= any->conv.pooled;
        bool small_logits = kind == NODE_SMALL_DENSE && any[1].node.kind == NODE_LOSS;
        if ((kind == NODE_DENSE || kind == NODE_SMALL_DENSE) && !small_logits)
            dense_kinds_used |= 1 << kind;
    }
    return STATUS_OK;
}

static VerifyCase corner_case(int index) {
    int batch = CORNERS[index].batch;
    VerifyCase test = {.shape = CORNERS[index].shape,
                       .classes = 7,
                       .train_images = 2 * batch - batch / 3,
                       .test_images = batch + 3};
    snprintf(test.name, sizeof test.name, "%s", CORNERS[index].name);
    snprintf(
        test.recipe, sizeof test.recipe,
        "batch %d\nsteps 2\ninit lecun\noptimizer sgd lr=0.002 momentum=0.5\n%sdense classes\n",
        batch, CORNERS[index].layers);
    return test;
}

static void check_case(const VerifyCase *test, int threads) {
    Backend backend = *cpu_backend();
    backend.create = create_with_set;
    VerifyResult result;
    verify_run(&(VerifyTarget){.backend = &backend, .threads = threads, .seed = 1}, test, &result);
    CHECK_THAT(result.verdict == VERIFY_PASSED, "%s, %s, %d threads: %s (%.2g)", kernels->name,
               test->name, threads, result.detail.message, result.error);
}

static void test_against_ref(const Kernels *set) {
    static const int THREADS[] = {1, 2, 11, 19};
    kernels = set;
    for (int i = 0; i < COUNT_OF(CORNERS); i++) {
        VerifyCase test = corner_case(i);
        tiles_used = pooled_used = dense_kinds_used = 0;
        spread_used = false;
        check_case(&test, THREADS[(i + 3) % COUNT_OF(THREADS)]);
        if (strncmp(test.name, "winograd-", 9) == 0)
            CHECK_THAT(tiles_used >> (test.name[9] - '0') & 1, "%s is not reached", test.name);
        if (strncmp(test.name, "pooled-", 7) == 0)
            CHECK_THAT(pooled_used, "%s is not reached", test.name);
        if (strncmp(test.name, "spread-", 7) == 0)
            CHECK_THAT(spread_used, "%s is not reached", test.name);
        if (strstr(test.name, "-dense-")) {
            NodeKind kind = test.name[0] == 'l' ? NODE_DENSE : NODE_SMALL_DENSE;
            CHECK_THAT(dense_kinds_used == 1 << kind, "%s is not reached", test.name);
        }
    }
    if (corners_only) return;
    for (int i = sets_tested++ % case_step; i < verify_case_count(); i += case_step) {
        VerifyCase test;
        verify_case_get(i, 1, &test);
        if (!test.large) check_case(&test, 1 + i % 2);
    }
}

static Fixture fixture;
static pthread_t caller;

// As a plan's meter, it slows every thread but the caller, which then takes over their shards.
static double dawdle(void) {
    if (!pthread_equal(pthread_self(), caller))
        nanosleep(&(struct timespec){.tv_nsec = 300000}, NULL);
    return 0;
}

// Trains two steps from the fixture's start. Returns the second loss.
static float train_fixture(int threads, double (*meter)(void), State *end) {
    Error error;
    Plan *plan;
    Step steps[2];
    Sample samples[128];
    float losses[2];
    const Backend *cpu = cpu_backend();
    fixture.request.threads = threads;
    size_t count = sampler_draw(&fixture.sampler, 0, 2, steps, samples);
    REQUIRE_OK(cpu->create(&fixture.request, &plan, &error), error);
    plan->engine.meter = meter, caller = pthread_self();
    REQUIRE_OK(cpu->write_state(plan, &fixture.start, &error), error);
    REQUIRE_OK(cpu->train(plan, &(Span){2, steps, count, samples, .losses = losses}, &error),
               error);
    REQUIRE_OK(cpu->read_state(plan, end, &error), error);
    cpu->destroy(plan);
    return losses[1];
}

static void test_promises(void) {
    Error error;
    State one, many;
    VerifyCase test = corner_case(0);
    REQUIRE_OK(fixture_create(&(VerifyTarget){0}, &test, 1, &fixture, &error), error);
    REQUIRE_OK(state_create(&fixture.network, &one, &error), error);
    REQUIRE_OK(state_create(&fixture.network, &many, &error), error);
    for (int threads = 2; threads <= 3 * FEW_THREADS; threads++) {
        float loss = train_fixture(threads <= FEW_THREADS ? 1 : threads, NULL, &one);
        CHECK_THAT(train_fixture(threads, dawdle, &many) == loss &&
                       memcmp((char *)one.parameters, (char *)many.parameters, 4 * one.count) == 0,
                   "%d threads change the bits", threads);
    }

    volatile float least = FLT_MIN;
    CHECK(least / 2 > 0); // denormals are back

    // With the second convolution's outputs all zero, the dense layer's weights are never used. A
    // NaN that an update puts there must show all the same.
    const Layer *conv = &fixture.network.layers[3], *dense = &fixture.network.layers[7];
    for (size_t i = 0; i < conv->bias_count; i++)
        fixture.start.parameters[conv->bias_offset + i] = -1e3f;
    CHECK(isfinite(train_fixture(2, NULL, &many)));
    fixture.start.slots[0][dense->weight_offset] = NAN;
    CHECK(isnan(train_fixture(2, NULL, &many)));

    Plan *plan;
    setenv("EPOCHAL_CPU_KERNELS", "mmx", 1);
    CHECK(cpu_backend()->create(&fixture.request, &plan, &error) == STATUS_UNAVAILABLE);
    CHECK_CONTAINS(error.message, "plain");
    setenv("EPOCHAL_CPU_KERNELS", "plain", 1);
    REQUIRE_OK(cpu_backend()->create(&fixture.request, &plan, &error), error);
    PlanInfo info = {0};
    cpu_backend()->describe(plan, &info);
    CHECK_CONTAINS(info.algorithms, "kernels: plain\n");
    CHECK_CONTAINS(info.algorithms, " or sparse, backward sparse\n");
    CHECK_CONTAINS(info.algorithms, "dense1: forward direct or sparse, backward direct or sparse\n"
                                    "dense2: forward direct, backward direct\n");
    cpu_backend()->destroy(plan);

    state_destroy(&one);
    state_destroy(&many);
    fixture_destroy(&fixture);
}

static const char *kernels_for(const char *layers) {
    static Recipe recipe;
    static Network network;
    char text[256];
    Error error;
    const Kernels *chosen;
    snprintf(text, sizeof text, "%srelu\nmaxpool 2\ndense classes\n", layers);
    REQUIRE_OK(recipe_parse("test", text, strlen(text), &recipe, &error), error);
    REQUIRE_OK(network_build(&recipe, (Shape){1, 28, 28}, 10, &network, &error), error);
    REQUIRE_OK(kernels_choose(&network, &chosen, &error), error);
    return chosen->name;
}

static void test_choice_of_kernels(void) {
    const Kernels *sets[MAX_KERNEL_SETS];
    kernels_available(sets);
    const char *widest = sets[0]->name, *narrow = "conv 6\nconv 16\n";
    unsetenv("EPOCHAL_CPU_KERNELS");
    CHECK_TEXT(kernels_for("conv 32\nconv 64\n"), widest);
    CHECK_TEXT(kernels_for("conv 6\nconv 64\nconv 64\n"), widest);
    CHECK_TEXT(kernels_for(narrow), strcmp(widest, "avx512") == 0 ? "avx2" : widest);
    setenv("EPOCHAL_CPU_KERNELS", widest, 1);
    CHECK_TEXT(kernels_for(narrow), widest);
}

// Shards are in order, leave no image out, and none is empty. A batch's room holds any smaller one.
static void test_shards(void) {
    int wrong = 0;
    for (int threads = 1; threads <= 40; threads++) {
        BatchCut before = cut_batch(threads, 1);
        for (int count = 1; count <= 400; count++) {
            BatchCut cut = cut_batch(threads, count);
            int end = 0;
            for (int shard = 0; shard < shard_count(cut); shard++) {
                Range images = shard_images(cut, shard);
                wrong +=
                    images.first != end || images.count < 1 || images.count > largest_shard(cut);
                end += images.count;
            }
            wrong += end != count || (cut.shards_a_part > 1 && cut.parts != threads);
            wrong += shard_count(cut) < shard_count(before);
            wrong += cut.parts > most_parts(threads, count) ||
                     most_parts(threads, count) < most_parts(threads, before.images);
            before = cut;
        }
    }
    CHECK(wrong == 0);
}

int main(int count, char **arguments) {
    // Where code is slow, each kernel set takes another third of `verify`'s cases.
    if (count > 2 && strcmp(arguments[2], "--quick") == 0) case_step = 3;
    corners_only = count > 2 && strcmp(arguments[2], "--corners") == 0;
#ifdef __SANITIZE_ADDRESS__
    case_step = 3;
#endif
    for_each_kernel_set(count, arguments, test_against_ref);
    test_promises();
    test_choice_of_kernels();
    test_shards();
    return check_result();
}
