// A span is the same whether or not it was drawn ahead, and however far.
#include "train/spans.h"

#include "tests/unit/check.h"

enum { IMAGES = 103 }; // so an epoch ends in a short step

static const char RECIPE[] =
    "batch 8\nepochs 3\naugment shift=1 flip=yes\noptimizer sgd lr=0.1\nschedule inverse gamma=0.1 "
    "power=1\ndense classes\n";

static void make_job(Job *job) {
    static uint16_t labels[IMAGES];
    static uint32_t kept[IMAGES];
    for (int i = 0; i < IMAGES; i++) {
        labels[i] = (uint16_t)(i % 3);
        kept[i] = (uint32_t)(2 * i + 1);
    }
    Error error;
    REQUIRE_OK(recipe_parse("spans", RECIPE, strlen(RECIPE), &job->recipe, &error), error);
    REQUIRE_OK(network_build(&job->recipe, (Shape){1, 4, 4}, 3, &job->network, &error), error);
    REQUIRE_OK(timetable_make(&job->recipe, IMAGES, &job->timetable, &error), error);
    job->split = (ValidationSplit){IMAGES, .kept = kept, .kept_labels = labels};
}

static void check_span(const Job *job, Sampler *plain, int64_t done, const Span *span) {
    static Step steps[MAX_SPAN_STEPS];
    Sample samples[IMAGES];
    CHECK(span->sample_count == sampler_draw(plain, done, span->step_count, steps, samples));
    for (int i = 0; i < span->step_count; i++)
        CHECK(span->steps[i].count == steps[i].count &&
              span->steps[i].rates[0].lr == steps[i].rates[0].lr);
    for (size_t i = 0; i < span->sample_count; i++) {
        const Sample *own = &span->samples[i], *wanted = &samples[i];
        CHECK(own->image == job->split.kept[wanted->image] && own->key == wanted->key &&
              own->shift_x == wanted->shift_x && own->flip == wanted->flip);
    }
}

static void check_run(const Job *job, uint64_t key) {
    const Timetable *timetable = &job->timetable;
    Error error;
    Spans *spans;
    Sampler plain;
    REQUIRE_OK(spans_create(job, 7, &spans, &error), error);
    REQUIRE_OK(sampler_create(&job->recipe, &job->network, timetable, job->split.kept_labels, 7,
                              &plain, &error),
               error);
    uint64_t draw = 0;
    for (int64_t done = random_below(key, draw++, 5); done < timetable->total_steps;) {
        int left = timetable->epoch_steps - (int)(done % timetable->epoch_steps);
        int count = min_int(1 + (int)random_below(key, draw++, 9), left);
        Span span = spans_draw(spans, done, count, 1 + (int)random_below(key, draw++, 20));
        if (random_below(key, draw++, 4)) span.meanwhile.run(span.meanwhile.context);
        check_span(job, &plain, done, &span);
        done += count;
    }
    sampler_destroy(&plain);
    spans_destroy(spans);
}

int main(void) {
    static Job job;
    make_job(&job);
    for (uint64_t key = 0; key < 50; key++)
        check_run(&job, key);
    return check_result();
}
