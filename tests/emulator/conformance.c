// Holds the fused backend to `ref` without a GPU: fused_emulated common|own|trunk|large [SEED].
// `common` is verify's small cases, `own` and `trunk` those of this file, and `large` the built-in
// recipes.
#include <cuda_runtime_api.h>

#include "cuda/fused/cost.h"
#include "cuda/fused/narrow.h"
#include "cuda/fused/plan.h"
#include "tests/unit/check.h"
#include "train/verify/verify.h"

// The model picks a few kinds of tiling for small cases. With a key, any tiling may be picked.
static uint64_t tiling_key;
static Method preferred;
static int offers; // of the preferred method

double __real_tiling_cost(const Card *card, const Problem *problem, const Tiling *tiling);
double __wrap_tiling_cost(const Card *card, const Problem *problem, const Tiling *tiling);

double __wrap_tiling_cost(const Card *card, const Problem *problem, const Tiling *tiling) {
    if (!tiling_key) return __real_tiling_cost(card, problem, tiling);
    uint64_t key = random_key(tiling_key, problem->kind);
    for (size_t i = 0; i < sizeof *tiling / sizeof(int); i++)
        key = random_key(key, (uint64_t)((const int *)tiling)[i]);
    offers += tiling->method == preferred;
    return random_uniform(key, 0) - (preferred != PLAIN && tiling->method == preferred);
}

// Random tilings are for a kernel to each layer, and so are this folder's specialised ones.
static bool without_trunk;

void __real_trunk_plan(const Card *card, const TrunkStage *stages, int count, int dense_tiles,
                       Trunk *trunk);
void __wrap_trunk_plan(const Card *card, const TrunkStage *stages, int count, int dense_tiles,
                       Trunk *trunk);

void __wrap_trunk_plan(const Card *card, const TrunkStage *stages, int count, int dense_tiles,
                       Trunk *trunk) {
    __real_trunk_plan(card, stages, tiling_key || without_trunk ? 0 : count, dense_tiles, trunk);
}

static void emulate_card(int capability, int multiprocessors, size_t shared_kb) {
    emulated_card.major = capability / 10;
    emulated_card.minor = capability % 10;
    emulated_card.multiProcessorCount = multiprocessors;
    emulated_card.sharedMemPerBlockOptin = shared_kb << 10;
}

static VerifyResult run(const VerifyCase *test, Precision precision, uint64_t seed) {
    VerifyTarget target = {&NARROW_PATH, precision, 1, NULL, seed};
    VerifyResult result;
    verify_run(&target, test, &result);
    return result;
}

static bool may_be_refused(const VerifyResult *result) {
    return result->verdict == VERIFY_REFUSED && (strstr(result->detail.message, "it has no") ||
                                                 strstr(result->detail.message, "only max-pool"));
}

// Returns whether it ran.
static bool check_case(const VerifyCase *test, Precision precision, uint64_t seed) {
    VerifyResult result = run(test, precision, seed);
    if (may_be_refused(&result)) return false;
    CHECK_THAT(result.verdict == VERIFY_PASSED, "%s in %s, tilings %llu: %s, %g against %g",
               test->name, PRECISION_NAMES[precision], (unsigned long long)tiling_key,
               result.detail.message, result.error, result.tolerance);
    return true;
}

// What the kernels treat specially and the common cases do not reach.
typedef struct {
    const char *name;
    Shape shape;
    int batch;
    const char *layers; // followed by `dense classes`
} OwnCase;

#define CONV "conv 4 pad=1\n"
static const OwnCase OWN_CASES[] = {
    {"wide-image", {1, 9, 141}, 2, "conv 3 pad=same\nrelu\nmaxpool 2 pad=same\nconv 4\nmaxpool 2"},
    {"many-channels", {9, 4, 4}, 3, "conv 70 kernel=1\nrelu\nconv 40 pad=same\nmaxpool 2"},
    {"large-kernel", {2, 10, 9}, 2, "conv 3 kernel=7 pad=same\nconv 4 kernel=9"},
    {"long-dense",
     {1, 20, 20},
     20,
     "dense 40\nrelu\ndropout 0.5\ndense 300\nrelu\ndense 33\ndropout 0.5"},
    {"two-pools",
     {1, 13, 12},
     3,
     "conv 5\nmaxpool 2\nrelu\nmaxpool 2 pad=same\ndropout 0.5\ndropout 0.5"},
    {"many-layers", {1, 6, 6}, 4, CONV CONV CONV CONV CONV CONV CONV CONV CONV},
    {"groups",
     {2, 6, 6},
     5,
     "optimizer none for=conv1.*,conv3.*\noptimizer adam lr=0.01 eps=0.01 for=conv2.*\n"
     "loss smoothing=0.2\n" CONV CONV CONV CONV "relu\ndense 9"},
    // tuned.inc in this folder has entries for this one.
    {"specialised", {1, 8, 8}, 4, "conv 8\nrelu\nconv 8 pad=same\nrelu\nmaxpool 2\ndropout 0.5"},
};

static const OwnCase SPARSE_CASES[] = {
    {"sparse-3x3",
     {1, 7, 9},
     3,
     "conv 36 kernel=1\nrelu\nconv 41 pad=same\nrelu\nmaxpool 2 pad=same"},
    {"sparse-5x5",
     {4, 13, 11},
     3,
     "conv 6 kernel=5 pad=3\nmaxpool 2\nconv 20 kernel=5\nmaxpool 2\ndropout 0.5"},
    {"sparse-wide", {1, 13, 37}, 2, "conv 5\nrelu\nconv 7\nrelu\nmaxpool 2"},
};

static const OwnCase WINOGRAD_CASES[] = {
    {"winograd-odd",
     {4, 7, 9},
     3,
     "conv 21 pad=same\nrelu\nconv 35 pad=same\nmaxpool 2 pad=same\ndropout 0.5"},
    {"winograd-wide", {4, 11, 40}, 2, "conv 5 pad=2\nmaxpool 2\nconv 6\ndropout 0.25"},
};

static VerifyCase make_case(const OwnCase *own) {
    VerifyCase test = {.shape = own->shape,
                       .classes = 4,
                       .train_images = own->batch + divide_up(own->batch, 2),
                       .test_images = 2,
                       .deterministic = true};
    snprintf(test.name, sizeof test.name, "%s", own->name);
    snprintf(test.recipe, sizeof test.recipe,
             "steps 3\ninit lecun\noptimizer sgd lr=0.02\nbatch %d\n%s\ndense classes\n",
             own->batch, own->layers);
    return test;
}

// Bit 0 of `way` asks for bf16, bit 1 for random tilings; some of those run on an old card.
static bool check_one_way(const VerifyCase *test, uint64_t way, uint64_t seed) {
    // Ten layers deep, the rounding of bf16 alone can pass the tolerance.
    bool bf16 = way & 1 && strcmp(test->name, "many-layers") != 0, random = way & 2;
    tiling_key = random ? random_key(seed, way) : 0;
    if (random && !bf16 && way % 3 == 0)
        emulate_card(50, 3, 48);
    else
        emulate_card(90, random ? 6 : 4, 227);
    without_trunk = strcmp(test->name, "specialised") == 0;
    bool ran = check_case(test, bf16 ? PRECISION_BF16 : PRECISION_FP32, seed);
    tiling_key = 0;
    without_trunk = false;
    return ran;
}

static void check_common_cases(uint64_t seed) {
    int ran = 0;
    for (int i = 0; i < verify_case_count(); i++) {
        VerifyCase test;
        verify_case_get(i, seed, &test);
        test.test_images = min_int(test.test_images, 20);
        if (!test.large) ran += check_one_way(&test, seed + (uint64_t)(i + i / 4), seed);
    }
    CHECK(ran >= 49);
}

static void check_own_cases(uint64_t seed) {
    for (int i = 0; i < COUNT_OF(OWN_CASES); i++) {
        VerifyCase test = make_case(&OWN_CASES[i]);
        CHECK(check_one_way(&test, seed + (uint64_t)i, seed));
        CHECK(check_one_way(&test, (seed + (uint64_t)i) ^ 3, seed));
    }
}

// Each is the trunk in another way: both widths of tile, with and without a pool, ReLU and dropout,
// odd units and edges, uneven padding, several chunks, and weights that must wait for room.
static const OwnCase TRUNK_CASES[] = {
    {"trunk-pools",
     {1, 13, 14},
     3,
     "conv 8 pad=same bias=no\nrelu\nmaxpool 2 pad=same\ndropout 0.5\nconv 64 pad=same\nmaxpool 2 "
     "pad=same\nconv 20 pad=same\nrelu\nmaxpool 2"},
    {"trunk-plain",
     {3, 19, 20},
     2,
     "conv 64 kernel=2 pad=same\nrelu\ndropout 0.5\nconv 6\nconv 24 kernel=5 pad=3\nrelu"},
    {"trunk-known",
     {2, 30, 27},
     3,
     "conv 8 pad=same\nrelu\nconv 8\nrelu\nmaxpool 2\ndense 70\nrelu"},
    {"trunk-late-weights",
     {1, 4, 4},
     2,
     "conv 64 pad=same\nconv 96 pad=same\nrelu\nconv 72\nmaxpool 2"},
    {"trunk-many-dense", {1, 9, 9}, 5, CONV CONV "dense 70\ndense 9\nrelu\ndense 8\ndense 7"},
    {"trunk-large-kernels",
     {1, 17, 26},
     3,
     "conv 16 kernel=7 pad=same\nrelu\nconv 10 kernel=7 pad=same\nmaxpool 2\nconv 24 "
     "kernel=1\nconv 8 kernel=4"},
    {"trunk-frozen",
     {2, 8, 8},
     3,
     "optimizer none for=conv1.*,conv3.*\n" CONV CONV CONV "relu\n" CONV},
};

static Trunk planned_trunk(const VerifyCase *test) {
    static Recipe recipe;
    static Network network;
    static const uint8_t pixels[1 << 16];
    Plan *plan = NULL;
    Error error;
    CHECK(recipe_parse(test->name, test->recipe, strlen(test->recipe), &recipe, &error) ==
          STATUS_OK);
    CHECK(network_build(&recipe, test->shape, test->classes, &network, &error) == STATUS_OK);
    PlanRequest request = {&network, {{pixels, 4}}, recipe.batch, .precision = PRECISION_BF16};
    CHECK(NARROW_PATH.create(&request, &plan, &error) == STATUS_OK);
    Trunk trunk = plan->training.trunk;
    NARROW_PATH.destroy(plan);
    return trunk;
}

static void check_trunk(uint64_t seed) {
    int banded = 0, late = 0;
    for (int i = 0; i < COUNT_OF(TRUNK_CASES); i++) {
        VerifyCase test = make_case(&TRUNK_CASES[i]);
        emulate_card(i % 3 == 1 ? 80 : 90, i % 2 ? 24 : 6, 227); // 8.0 has branches
        Trunk trunk = planned_trunk(&test);
        CHECK_THAT(trunk.resident >= 2 && trunk.resident == trunk.count, "%s has %d of %d",
                   test.name, trunk.resident, trunk.count);
        CHECK((trunk.entry == 0) == (strcmp(test.name, "trunk-known") == 0));
        banded += trunk.forward.bands > 1 && trunk.backward.bands > 1;
        for (int pass = 0; pass < trunk.resident; pass++)
            late += trunk.forward.job.passes[pass].fetched_in > 0;
        CHECK(check_case(&test, PRECISION_BF16, seed));
    }
    CHECK(banded > 0 && late > 0);
}

static void check_method(Method method, const OwnCase *cases, int count, uint64_t seed) {
    preferred = method;
    for (int i = 0; i < 2 * count; i++) {
        VerifyCase test = make_case(&cases[i / 2]);
        tiling_key = 1 + seed * 1000 + (uint64_t)i;
        offers = 0;
        emulate_card(i % 2 ? 75 : 90, 4, i % 2 ? 64 : 227);
        CHECK(check_case(&test, PRECISION_FP32, seed) && offers > 0);
    }
    preferred = PLAIN;
    tiling_key = 0;
}

static void check_large_cases(void) {
    for (int i = 0; i < verify_case_count(); i++) {
        VerifyCase test;
        verify_case_get(i, 1, &test);
        if (!test.large) continue;
        check_case(&test, PRECISION_FP32, 1);
        check_case(&test, PRECISION_BF16, 1);
    }
}

static void check_refusal(const char *layers, Precision precision, const char *reason) {
    VerifyCase test = make_case(&(OwnCase){"refused", {1, 32, 32}, 2, layers});
    VerifyResult result = run(&test, precision, 1);
    CHECK(result.verdict == VERIFY_REFUSED);
    CHECK_CONTAINS(result.detail.message, reason);
}

static void check_refusals(void) {
    emulate_card(61, 20, 48);
    check_refusal("conv 4", PRECISION_BF16, "bf16 needs compute capability 8.0");
    check_refusal("conv 4", PRECISION_TF32, "not tf32");
    check_refusal("conv 4 stride=2", PRECISION_FP32, "conv1 has stride 2");
    check_refusal("maxpool 3", PRECISION_FP32, "maxpool1 is 3x3");
    check_refusal("batchnorm", PRECISION_FP32, "no batchnorm layer");
    check_refusal("optimizer muon for=conv1.weight\nconv 4", PRECISION_FP32, "no Muon");
    check_refusal("optimizer adam for=conv1.bias\nconv 4", PRECISION_FP32, "for a bias, as conv1");
    check_refusal("conv 4\nconv 4 kernel=25", PRECISION_FP32, "conv2 is too large for the 48 KB");

    Plan *plan = NULL;
    Error error;
    const Backend *backend = &NARROW_PATH;
    CHECK(backend->create(&(PlanRequest){.exchange = &(Exchange){0}}, &plan, &error) ==
          STATUS_UNAVAILABLE);
    CHECK_CONTAINS(error.message, "ranks cannot add");
    backend->destroy(plan);
}

// The batch that the refusal names must then run.
static void check_advice_on_memory(void) {
    emulate_card(90, 4, 227);
    emulated_card.totalGlobalMem = 2 << 20;
    OwnCase own = {"memory", {1, 4, 4}, 2048, "conv 8 pad=same"};
    VerifyCase test = make_case(&own);
    VerifyResult result = run(&test, PRECISION_FP32, 1);
    const char *advice = strstr(result.detail.message, "; --batch ");
    CHECK_THAT(result.verdict == VERIFY_REFUSED && advice, "got '%s'", result.detail.message);
    if (!advice) return;
    int images = test.train_images;
    own.batch = (int)strtol(advice + strlen("; --batch "), NULL, 10);
    test = make_case(&own);
    test.train_images = images;
    CHECK(own.batch < 2048 && check_case(&test, PRECISION_FP32, 1));
}

// A batch too large to index is not answered with one too large for memory.
static void check_advice_on_size(void) {
    emulated_card.totalGlobalMem = 1 << 30;
    VerifyCase test = make_case(
        &(OwnCase){"size", {1, 32, 32}, 2100, "conv 4096 kernel=1\nmaxpool 2\nconv 4 kernel=1"});
    VerifyResult result = run(&test, PRECISION_FP32, 1);
    CHECK(result.verdict == VERIFY_REFUSED);
    CHECK_CONTAINS(result.detail.message,
                   "2^31 numbers or more, and at --batch 2047 there is not enough GPU memory");
    CHECK_CONTAINS(result.detail.message, "free; --batch 63 fits");
}

// A graph cannot hold overlapped launches under a driver before CUDA 12.3, whatever the toolkit.
static void check_overlap_follows_driver(void) {
    static Recipe recipe;
    static Network network;
    static const uint8_t pixels[28 * 28];
    Error error;
    CHECK(recipe_load("tiny", &recipe, &error) == STATUS_OK);
    CHECK(network_build(&recipe, (Shape){1, 28, 28}, 10, &network, &error) == STATUS_OK);
    for (emulated_driver = 12020; emulated_driver <= 12030; emulated_driver += 10) {
        Plan *plan = NULL;
        PlanInfo info = {0};
        PlanRequest request = {&network, {{pixels, 1}}, .batch = 1};
        CHECK(NARROW_PATH.create(&request, &plan, &error) == STATUS_OK);
        NARROW_PATH.describe(plan, &info);
        CHECK_CONTAINS(info.algorithms, emulated_driver < 12030 ? "serial" : "overlapped");
        NARROW_PATH.destroy(plan);
    }
}

int main(int count, char **arguments) {
    const char *part = count > 1 ? arguments[1] : "";
    uint64_t seed = count > 2 ? strtoull(arguments[2], NULL, 10) : 1;
    if (strcmp(part, "common") == 0) check_common_cases(seed);
    if (strcmp(part, "trunk") == 0) check_trunk(seed);
    if (strcmp(part, "large") == 0) check_large_cases();
    if (strcmp(part, "own") == 0) {
        check_own_cases(seed);
        check_method(SPARSE, SPARSE_CASES, COUNT_OF(SPARSE_CASES), seed);
        check_method(WINOGRAD, WINOGRAD_CASES, COUNT_OF(WINOGRAD_CASES), seed);
        check_refusals();
        check_advice_on_memory();
        check_advice_on_size();
        check_overlap_follows_driver();
    }
    return check_result();
}
