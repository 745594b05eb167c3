// The seam between the training loop and whatever does the arithmetic. A backend makes a plan for
// a whole network and runs a span of steps in one call, so it is free to fuse layers and replay
// graphs. Sample order, augmentation draws, the schedule and the clock stay on the other side.
#pragma once

#include "model/state.h"

BEGIN_C

typedef enum { PRECISION_FP32, PRECISION_TF32, PRECISION_BF16 } Precision;
extern const char *const PRECISION_NAMES[]; // NULL-ended

typedef enum { SPLIT_TRAIN, SPLIT_TEST } Split;

// Bytes, [count, channels, height, width].
typedef struct {
    const uint8_t *pixels;
    size_t count;
} Images;

// How the ranks of a data-parallel run add up their gradients, between backward and update. Every
// rank makes the same calls in the same order, from the thread that called `train`. A backend may
// use its own layout and any number of calls, if neither depends on its batch or thread count.
typedef struct {
    // values = the sum over the ranks of share * values, with the same bits on each.
    Status (*sum)(float share, float *values, size_t count, Error *error);

    // Where NCCL joins the cards, this is set between `create` and `train`. It queues the plain sum
    // of values that are on the card.
    Status (*sum_on_card)(float *values, size_t count, void *stream, Error *error);
    int place; // among the ranks on this host, which picks the card if no device is named
} Exchange;

// All that a request points to outlives the plan.
typedef struct {
    const Network *network;
    Images images[2]; // by Split; either may be empty, and without training images `train` is not
                      // called
    int batch;        // a step has this many images,
    int short_batch;  // or this many; 0 if no step is short
    // The sets of groups that its steps will update, for a backend that prepares for each. A step
    // may still come with another.
    LearningSets learning_sets;
    Precision precision;
    bool deterministic;
    int threads;              // at least 1
    const char *device;       // a GPU's index or UUID, or NULL for the first
    const Exchange *exchange; // NULL for a run of one rank
} PlanRequest;

// What really runs, for the record.
typedef struct {
    char device[256];
    char uuid[48];         // a GPU's; empty otherwise
    int threads;           // 0 on a GPU
    bool varies;           // a rerun may give other bits
    char libraries[256];   // "driver 13.0, CUDA runtime 13.0, cuDNN 9.14.0"
    char algorithms[4096]; // a line for each choice that was made
} PlanInfo;

enum { MAX_SPAN_STEPS = 1024 };

typedef struct {
    void (*run)(void *context); // may be NULL
    void *context;
} Chore;

// Consecutive steps of one epoch, so never more samples than there are training images.
typedef struct {
    int step_count;
    const Step *steps;
    size_t sample_count;
    const Sample *samples; // the first step's, then the second's, ...
    float *losses;         // out, [step_count]: each step's mean loss, before its update
    const float *shares;   // with an Exchange, [step_count]: this rank's part of each step's images
    Chore meanwhile;       // which a backend may do once, while it has only a card to wait for
} Span;

typedef struct Plan Plan; // each backend's own

typedef struct {
    const char *name;
    unsigned precisions; // bit 1 << Precision for each that it has on some device

    // Accepts, or refuses with STATUS_UNAVAILABLE and the reason. Allocates, uploads the images,
    // tunes and captures. On failure *plan may be half built, and is still passed to destroy.
    Status (*create)(const PlanRequest *request, Plan **plan, Error *error);
    void (*describe)(const Plan *plan, PlanInfo *info); // info arrives zeroed

    // write_state comes before the first train or infer. The round trip is exact.
    Status (*write_state)(Plan *plan, const State *state, Error *error);
    Status (*read_state)(Plan *plan, State *state, Error *error);

    // Returns when the work is done. How steps are cut into spans changes no bit.
    Status (*train)(Plan *plan, const Span *span, Error *error);

    // Logits [count, classes] for any number of samples, shifted and mirrored as they say, without
    // dropout and with batchnorm's running statistics. Leaves the training state as it was.
    Status (*infer)(Plan *plan, Split split, const Sample *samples, size_t count, float *logits,
                    Error *error);

    void (*destroy)(Plan *plan); // accepts NULL

    // Whether the next backend in `auto`'s order is the faster on this request, and why. By a rule,
    // not by a timing, so that every run chooses alike. May be NULL.
    bool (*defers)(const PlanRequest *request, Error *why);
} Backend;

// A GPU backend is a module that exports this one function. The number changes with any struct
// that crosses the seam, so that a stale module is refused and not misread.
#define BACKEND_MODULE_ENTRY epochal_backend_v3
__attribute__((visibility("default"))) const Backend *BACKEND_MODULE_ENTRY(void);

END_C
