#include "cuda/fused/trunk/plan.h"

#include <string.h>

#include "cuda/fused/trunk/bands.h"
#include "cuda/fused/trunk/known.h"
#include "cuda/fused/trunk/leases.h"
#include "cuda/fused/trunk/shares.h"
#include "cuda/fused/trunk/sizes.h"

// Measured on Hopper: what a kernel of its own costs a layer, and the multiplications that one
// multiprocessor then does in a cycle; and what a block costs that takes an image through several.
enum { LAYER_CYCLES = 9500, LAYER_MULTIPLICATIONS = 700, BLOCK_CYCLES = 4000 };

// The gradients' kernel leaves room for a block of a dense layer's update.
enum { ROOM_BESIDE = 36 << 10 };

static double multiplications(const Problem *p) {
    return (double)p->height * p->width * p->channels * p->kernel_rows * p->kernel_columns *
           p->in_channels;
}

// The sizes of its pass then fit an int. Dropout draws for pairs of channels.
static bool can_reside(const Card *card, const Problem *p) {
    double inputs = (double)p->in_height * p->in_width * p->in_channels;
    double weights = (double)p->channels * p->kernel_rows * p->kernel_columns * p->in_channels;
    bool is_small =
        2 * (inputs + weights) < card->block_shared_bytes && p->height * p->width <= INT16_MAX;
    return is_small && !(p->flags & DROPOUT && p->true_channels % 2);
}

static double cycles_apart(const Card *card, const Problem *p) {
    return LAYER_CYCLES +
           multiplications(p) * p->batch / card->multiprocessors / LAYER_MULTIPLICATIONS;
}

// Finishes a kernel whose passes have their sizes. Returns its cycles: infinity if it does not fit.
static double plan_kernel(const Card *card, int batch, bool forward, ConvolvePlan *plan) {
    if (!plan->job.pass_count) return 0;
    int most = min_int(card->multiprocessors / batch, MAX_BANDS);
    int least = cut_into_bands(&plan->job, forward, 1);
    plan->bands = 1;
    for (int bands = 2; bands <= most; bands++) {
        int cycles = cut_into_bands(&plan->job, forward, bands);
        if (cycles >= least) continue;
        least = cycles;
        plan->bands = bands;
    }
    cut_into_bands(&plan->job, forward, plan->bands);
    plan->shared_bytes = place_passes(&plan->job, forward, card->block_shared_bytes);
    if (!plan->shared_bytes) return INFINITY;
    return (double)divide_up(batch, card->multiprocessors) * (BLOCK_CYCLES + least);
}

// Returns the cycles that it saves over a kernel for each layer.
static double plan_resident(const Card *card, const TrunkStage *stages, int count, Trunk *trunk) {
    ConvolveJob *forward = &trunk->forward.job, *backward = &trunk->backward.job;
    double apart = 0;
    trunk->resident = count;
    size_input_map(&forward->source, &stages[0].problem);
    for (int s = 0; s < count; s++) {
        if (!can_reside(card, &stages[s].problem)) return -INFINITY;
        size_forward_pass(&forward->passes[forward->pass_count++], &stages[s].problem);
        apart += cycles_apart(card, &stages[s].problem);
    }
    size_output_map(&backward->source, &stages[count - 1].problem);
    for (int s = count - 1; s > 0 && stages[s].needs_input_gradient; s--) {
        size_backward_pass(&backward->passes[backward->pass_count++], &stages[s].problem,
                           &stages[s - 1].problem);
        apart += cycles_apart(card, &stages[s].problem);
    }
    int batch = stages[0].problem.batch;
    return apart - plan_kernel(card, batch, true, &trunk->forward) -
           plan_kernel(card, batch, false, &trunk->backward);
}

// A layer so wide that it fills the card by itself gains nothing from company.
static void plan_gradients(const Card *card, const TrunkStage *stages, int count, int dense_tiles,
                           Trunk *trunk) {
    int room = card->block_shared_bytes - ROOM_BESIDE, blocks = 0;
    for (; trunk->count < count; trunk->count++) {
        TrunkGradient layer;
        if (!gradient_shape(&stages[trunk->count].problem, room, &layer)) break;
        if (!stages[trunk->count].learns) layer.part_count = 0;
        blocks += gradient_blocks(&layer);
        if (blocks > max_int(card->multiprocessors / 2, TRUNK_MAX_LAYERS)) break;
        trunk->gradients[trunk->count] = layer;
    }
    trunk->gradient_blocks =
        gradients_share(trunk->gradients, trunk->count, card->multiprocessors, dense_tiles);
    for (int s = 0; s < trunk->count; s++)
        if (trunk->gradients[s].part_count)
            trunk->gradient_shared_bytes =
                max_int(trunk->gradient_shared_bytes, gradient_shared_bytes(&trunk->gradients[s]));
}

// Specialised kernels serve any batch, but only a trunk all of which learns.
static int known_entry(const TrunkStage *stages, const Trunk *trunk) {
    for (int entry = 0; entry < COUNT_OF(KNOWN_TRUNKS); entry++) {
        const KnownTrunk *known = &KNOWN_TRUNKS[entry];
        bool same = known->count == trunk->count;
        for (int s = 0; same && s < known->count; s++) {
            Problem problem = stages[s].problem;
            problem.batch = 0;
            same = stages[s].learns && memcmp(&problem, &known->layers[s], sizeof problem) == 0;
        }
        if (same) return entry;
    }
    return -1;
}

void trunk_plan(const Card *card, const TrunkStage *stages, int count, int dense_tiles,
                Trunk *trunk) {
    *trunk = (Trunk){0};
    plan_gradients(card, stages, count, dense_tiles, trunk);
    const Trunk without = *trunk;
    double most = 0;
    for (int resident = 2; resident <= without.count; resident++) {
        Trunk with = without;
        double saving = plan_resident(card, stages, resident, &with);
        if (saving <= most) continue;
        most = saving;
        *trunk = with;
    }
    trunk->gradient_entry = known_entry(stages, trunk);
    trunk->entry = trunk->resident == trunk->count ? trunk->gradient_entry : -1;
}
