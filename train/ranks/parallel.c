#include "train/ranks/parallel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/machine.h"
#include "base/memory.h"
#include "base/module.h"
#include "train/ranks/ranks.h"

// The first ranks take the images that are left over: 43, 43 and 42 of 128.
static int share_start(int images, int rank) {
    return rank * (images / ranks_count()) + min_int(rank, images % ranks_count());
}

static int own_share(int images) {
    return share_start(images, ranks_self() + 1) - share_start(images, ranks_self());
}

// Of the ranks that give the same text, how many come before this one, and how many there are.
static Status find_equals(const char *mine, int *before, int *count, Error *error) {
    Text all = {0};
    Status status = ranks_gather_text(mine, &all, error);
    const char *text = all.data;
    *before = *count = 0;
    for (int rank = 0; status == STATUS_OK && rank < ranks_count(); rank++) {
        bool equal = strcmp(text, mine) == 0;
        *count += equal;
        *before += equal && rank < ranks_self();
        text += strlen(text) + 1;
    }
    text_free(&all);
    return status;
}

Status parallel_prepare(Parallel *parallel, PlanRequest *request, bool shares_cores, Error *error) {
    if (request->batch < ranks_count())
        return FAIL(error, STATUS_BAD_INPUT, "a batch of %d cannot be split among %d ranks",
                    request->batch, ranks_count());
    ALLOCATE(parallel->all, (size_t)ranks_count(), "the ranks", error);
    parallel->exchange.sum = ranks_sum;
    request->exchange = &parallel->exchange;
    request->batch = own_share(request->batch);
    if (request->short_batch) request->short_batch = max_int(1, own_share(request->short_batch));

    HostName host = machine_host_name();
    char cores[300];
    snprintf(cores, sizeof cores, "%s %d", host.text, machine_first_core());
    int before, count;
    TRY(find_equals(host.text, &parallel->exchange.place, &count, error));
    TRY(find_equals(cores, &before, &count, error));
    if (shares_cores) request->threads = max_int(1, request->threads / max_int(1, count));
    return STATUS_OK;
}

static Status require_equal(const char *what, const char *mine, Error *error) {
    int before, count;
    TRY(find_equals(mine, &before, &count, error));
    if (count == ranks_count()) return STATUS_OK;
    return FAIL(error, STATUS_BAD_INPUT, "the ranks differ in their %s; this one has: %.200s", what,
                mine);
}

static Status check_agreement(const Job *job, const Engine *engine, const PlanRequest *request,
                              const PlanInfo *info, const State *state, Error *error) {
    char text[512];
    snprintf(text, sizeof text, "%s, %s, %s", engine->backend->name,
             PRECISION_NAMES[request->precision], *info->uuid ? "on a GPU" : info->libraries);
    // The cpu backend lays its gradients out by its vector width.
    TRY(require_equal("backend (set --backend, and on unlike CPUs EPOCHAL_CPU_KERNELS)", text,
                      error));
    const ImageSet *train = &job->data->train;
    snprintf(text, sizeof text, "%zu images with checksum %u, labels with %u", train->count,
             train->pixels_crc32, labels_crc32(train));
    TRY(require_equal("data", text, error));
    TRY(require_equal("recipe", recipe_after_data_name(text_string(&job->recipe_text)), error));
    snprintf(
        text, sizeof text, "seed %lld, step %lld of %lld, weights with checksum %lu",
        (long long)job->seed, (long long)job->first_step, (long long)job->timetable.total_steps,
        crc32_z(0, (const Bytef *)state->parameters, job->network.parameter_count * sizeof(float)));
    return require_equal("starting point", text, error);
}

// Whether every rank says yes.
static Status unanimous(bool *yes, Error *error) {
    int before, count;
    TRY(find_equals(*yes ? "yes" : "no", &before, &count, error));
    *yes = *yes && count == ranks_count();
    return STATUS_OK;
}

static Status join_cards(Parallel *parallel, const CardLink *link, Error *error) {
    Invitation own = {""}, *all;
    ALLOCATE(all, (size_t)ranks_count(), "the ranks", error);
    Status status = ranks_agree(ranks_self() == 0 ? link->invite(&own, error) : STATUS_OK, error);
    if (status == STATUS_OK) status = ranks_gather(&own, sizeof own, all, error);
    own = all[0];
    free(all);
    TRY(status);
    parallel->card_link = link;
    status = link->join(&own, ranks_self(), ranks_count(), error);
    if (status != STATUS_OK) ranks_break();
    parallel->exchange.sum_on_card = link->sum;
    int version = link->version();
    snprintf(parallel->method, sizeof parallel->method, "NCCL %d.%d.%d", version / 10000,
             version / 100 % 100, version % 100);
    return status;
}

Status parallel_connect(Parallel *parallel, const Job *job, const Engine *engine,
                        const PlanRequest *request, const State *state, Error *error) {
    PlanInfo info = {0};
    engine->backend->describe(engine->plan, &info);
    TRY(check_agreement(job, engine, request, &info, state, error));
    copy_string(parallel->method, sizeof parallel->method, "MPI");
    if (!*info.uuid) return STATUS_OK;

    int before, on_this_card;
    TRY(find_equals(info.uuid, &before, &on_this_card, error));
    bool own_cards = on_this_card == 1; // NCCL refuses two ranks on one card
    TRY(unanimous(&own_cards, error));
    const void *link = NULL;
    Error why_not = {"another rank lacks it"};
    bool have_nccl = own_cards && module_load("nccl", MODULE_ENTRY_NAME(CARD_LINK_ENTRY), &link,
                                              &why_not) == STATUS_OK;
    TRY(unanimous(&have_nccl, error));
    if (have_nccl) return join_cards(parallel, link, error);
    snprintf(parallel->method, sizeof parallel->method, "MPI, as %s%.200s",
             own_cards ? "there is no NCCL: " : "ranks share a card",
             own_cards ? why_not.message : "");
    return STATUS_OK;
}

Status parallel_train(Parallel *parallel, const Engine *engine, const Span *whole, Sample *room,
                      Error *error) {
    Span span = {whole->step_count, parallel->steps, 0, room, whole->losses,
                 parallel->shares,  whole->meanwhile};
    const Sample *samples = whole->samples;
    for (int i = 0; i < whole->step_count; i++) {
        int images = whole->steps[i].count, own = own_share(images);
        // A short step may leave a rank no image. It then runs on the first, with a share of 0.
        parallel->steps[i] = whole->steps[i];
        parallel->steps[i].count = max_int(1, own);
        parallel->shares[i] = (float)own / (float)images;
        memmove(room + span.sample_count, samples + (own ? share_start(images, ranks_self()) : 0),
                (size_t)parallel->steps[i].count * sizeof *room);
        span.sample_count += (size_t)parallel->steps[i].count;
        parallel->own.images += own;
        samples += images;
    }
    TRY(ranks_agree(STATUS_OK, error));
    Status status = engine->backend->train(engine->plan, &span, error);
    if (status != STATUS_OK) {
        ranks_break();
        return status;
    }
    for (int i = 0; i < span.step_count; i++)
        span.losses[i] *= parallel->shares[i];
    return ranks_sum(1, span.losses, (size_t)span.step_count, error);
}

Status parallel_settle(Parallel *parallel, double *seconds, Error *error) {
    parallel->own.seconds = *seconds;
    TRY(ranks_gather(&parallel->own, sizeof parallel->own, parallel->all, error));
    for (int rank = 0; rank < ranks_count(); rank++)
        *seconds = fmax(*seconds, parallel->all[rank].seconds);
    return STATUS_OK;
}

void parallel_destroy(Parallel *parallel) {
    if (parallel->card_link) parallel->card_link->leave();
    free(parallel->all);
}
