// Two ranks with different batches and thread counts must take the step that one rank takes.
#include "cpu_fast/cpu.h"
#include "tests/unit/check.h"
#include "train/verify/fixture.h"

enum { BATCH = 37, FIRST_PART = 30, ROOM = 1 << 17 };

static Fixture fixture;
static Error error;
static Step step;
static Sample samples[BATCH];

// The ranks run one after the other, so only the second sees the whole sum.
static float total[ROOM];
static size_t exchanged;

static Status sum(float share, float *values, size_t count, Error *failure) {
    if (exchanged + count > ROOM) return FAIL(failure, STATUS_FAILED, "no room for the sum");
    for (size_t i = 0; i < count; i++, exchanged++)
        values[i] = total[exchanged] += share * values[i];
    return STATUS_OK;
}

static Status train_part(const Exchange *exchange, int first, int count, int threads, State *end) {
    const Backend *cpu = cpu_backend();
    PlanRequest request = fixture.request;
    request.batch = step.count = count, request.short_batch = 0;
    request.threads = threads, request.exchange = exchange;
    float loss, share = (float)count / BATCH;
    Plan *plan;
    REQUIRE_OK(cpu->create(&request, &plan, &error), error);
    REQUIRE_OK(cpu->write_state(plan, &fixture.start, &error), error);
    Span span = {
        1, &step, (size_t)count, samples + first, &loss, .shares = exchange ? &share : NULL};
    Status status = cpu->train(plan, &span, &error);
    REQUIRE_OK(cpu->read_state(plan, end, &error), error);
    cpu->destroy(plan);
    return status;
}

static void check_update(const State *one, const State *two, size_t first, size_t count) {
    double difference = 0, change = 0;
    for (size_t i = first; i < first + count; i++) {
        difference += pow(one->parameters[i] - two->parameters[i], 2);
        change += pow(one->parameters[i] - fixture.start.parameters[i], 2);
    }
    CHECK_THAT(difference <= 1e-8 * change, "the weights from %zu on differ", first);
}

int main(void) {
    VerifyCase test = {.name = "ranks",
                       .shape = {3, 9, 8},
                       .classes = 7,
                       .train_images = BATCH,
                       .test_images = 1,
                       .recipe = "batch 37\nsteps 1\ninit lecun\noptimizer sgd lr=1 momentum=0.5\n"
                                 "conv 16 pad=same\ntanh\nconv 20\ntanh\navgpool 2\ndropout 0.2\n"
                                 "dense 90\ntanh\ndropout 0.7\ndense classes\n"};
    State one, two;
    REQUIRE_OK(fixture_create(&(VerifyTarget){0}, &test, 1, &fixture, &error), error);
    REQUIRE_OK(state_create(&fixture.network, &one, &error), error);
    REQUIRE_OK(state_create(&fixture.network, &two, &error), error);
    sampler_draw(&fixture.sampler, 0, 1, &step, samples);

    const Exchange exchange = {.sum = sum};
    REQUIRE_OK(train_part(NULL, 0, BATCH, 2, &one), error);
    REQUIRE_OK(train_part(&exchange, 0, FIRST_PART, 1, &two), error);
    size_t first_count = exchanged;
    exchanged = 0;
    REQUIRE_OK(train_part(&exchange, FIRST_PART, BATCH - FIRST_PART, 3, &two), error);
    CHECK(exchanged == first_count);
    for (int i = 0; i < fixture.network.layer_count; i++) {
        const Layer *layer = &fixture.network.layers[i];
        check_update(&one, &two, layer->weight_offset, layer->weight_count);
        check_update(&one, &two, layer->bias_offset, layer->bias_count);
    }

    exchanged = ROOM; // a failed sum ends the span, and changes no weight
    CHECK(train_part(&exchange, 0, BATCH, 2, &two) == STATUS_FAILED);
    CHECK_CONTAINS(error.message, "no room");
    CHECK(memcmp((char *)two.parameters, (char *)fixture.start.parameters, 4 * two.count) == 0);

    state_destroy(&one);
    state_destroy(&two);
    fixture_destroy(&fixture);
    return check_result();
}
