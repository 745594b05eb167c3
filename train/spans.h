// Draws a run's spans. Drawing a small network's step is no small part of what a card takes to
// run it, so the next span is drawn while the card works on this one, in a second room.
#pragma once

#include "model/backend.h"
#include "model/sampler.h"
#include "train/job.h"

typedef struct {
    int64_t done; // the updates before its first step
    int count;    // of the steps that are drawn
    Step steps[MAX_SPAN_STEPS];
    Sample *samples;
} SpanRoom;

typedef struct {
    const Job *job;
    Sampler sampler;
    SpanRoom rooms[2], *running, *coming;
    int steps_ahead; // that are to be drawn for the coming span
    float losses[MAX_SPAN_STEPS];
} Spans;

// On failure too, they are to be destroyed.
Status spans_create(const Job *job, uint64_t seed, Spans **made, Error *error);
void spans_destroy(Spans *spans);

// The `count` steps that follow `done` updates; they last until the next call. The span after them
// is expected to have up to `next_count`.
Span spans_draw(Spans *spans, int64_t done, int count, int next_count);
