#include "train/spans.h"

#include <stdlib.h>

#include "base/memory.h"

Status spans_create(const Job *job, uint64_t seed, Spans **made, Error *error) {
    ALLOCATE(*made, 1, "the steps", error);
    Spans *spans = *made;
    spans->job = job;
    spans->running = &spans->rooms[0];
    spans->coming = &spans->rooms[1];
    for (int i = 0; i < 2; i++)
        ALLOCATE(spans->rooms[i].samples, (size_t)job->timetable.epoch_images, "an epoch's samples",
                 error);
    const uint16_t *labels = job->split.kept ? job->split.kept_labels : job->data->train.labels;
    return sampler_create(&job->recipe, &job->network, &job->timetable, labels, seed,
                          &spans->sampler, error);
}

void spans_destroy(Spans *spans) {
    if (!spans) return;
    sampler_destroy(&spans->sampler);
    for (int i = 0; i < 2; i++)
        free(spans->rooms[i].samples);
    free(spans);
}

// Brings the room up to `count` steps. Only an epoch's last step is short, and it ends a span.
static void fill(Spans *spans, SpanRoom *room, int count) {
    if (count <= room->count) return;
    Sample *samples = room->samples + (size_t)room->count * (size_t)spans->job->timetable.batch;
    size_t drawn = sampler_draw(&spans->sampler, room->done + room->count, count - room->count,
                                room->steps + room->count, samples);
    const uint32_t *kept = spans->job->split.kept;
    for (size_t i = 0; kept && i < drawn; i++)
        samples[i].image = kept[samples[i].image];
    room->count = count;
}

static void draw_ahead(void *context) {
    Spans *spans = context;
    fill(spans, spans->coming, spans->steps_ahead);
}

static int steps_left_in_epoch(const Timetable *timetable, int64_t done) {
    int64_t in_epoch = timetable->epoch_steps - done % timetable->epoch_steps;
    int64_t in_run = timetable->total_steps - done;
    return (int)(in_run < in_epoch ? in_run : in_epoch);
}

Span spans_draw(Spans *spans, int64_t done, int count, int next_count) {
    const Timetable *timetable = &spans->job->timetable;
    SpanRoom *room = spans->coming;
    if (room->done != done) room->count = 0;
    room->done = done;
    fill(spans, room, count);

    spans->coming = spans->running;
    spans->running = room;
    spans->coming->done = done + count;
    spans->coming->count = 0;
    spans->steps_ahead = min_int(next_count, steps_left_in_epoch(timetable, done + count));
    size_t samples = (size_t)(count - 1) * (size_t)timetable->batch + room->steps[count - 1].count;
    return (Span){count,         room->steps,   samples,
                  room->samples, spans->losses, .meanwhile = {draw_ahead, spans}};
}
