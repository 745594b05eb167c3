// A stage's backward pass: the memory that it writes, and its operations. No gradient's memory is
// used twice, so the side lanes never hold the chain up, and what no kernel writes stays zero.
#include "cuda/staged/plan.h"

typedef struct {
    Plan *plan;
    PlacedStage *placed;
    const Stage *stage;
    Arena *arena;
} Placing;

// One that no step would run is written here, and forgotten.
static Operation *add_backward(const Placing *at, OperationKind kind, int lane, GroupSet serves) {
    Operation *operation = program_add(&at->plan->backward, kind, lane, serves);
    if (!(serves & at->plan->trained)) at->plan->backward.count--;
    return operation;
}

static void fork_lane(const Placing *at, int lane, GroupSet serves) {
    if (lane != CHAIN) add_backward(at, OP_FORK, lane, serves);
}

// With no data, unless one of the groups is ever trained.
static Maps take_gradient(const Placing *at, Maps like, GroupSet serves) {
    like.data = NULL;
    return serves & at->plan->trained ? take_maps(like, at->arena) : like;
}

static void give_term(const Placing *at, const StageInput *input, GradientTerm *term,
                      const void *data) {
    if (!input_needs_gradient(input, at->plan->trained)) return;
    PlacedStage *writer = &at->plan->placed[input->value - 1];
    *term = (GradientTerm){data, writer->d_out};
    writer->d_out = term;
}

static void give_addend_term(const Placing *at, const void *data) {
    const StageInput *addend = &at->stage->addend;
    const Layer *sum = stage_sum(at->stage);
    if (sum->pads_shortcut) {
        Maps in = at->placed->out, out = maps_of(in.batch, addend->shape, in.bf16);
        in.data = (void *)data;
        out = take_gradient(at, out, addend->depends_on);
        add_backward(at, OP_RESAMPLE, CHAIN, addend->depends_on)->resample =
            (ResampleWork){in, out, sum->stride, sum->channels_before, true};
        data = out.data;
    }
    give_term(at, addend, &at->placed->d_addend, data);
}

// The gradient of the stage's output, added up until it has at most `most` terms, which is 1 or 2.
// Returns how many it has.
static int gather_terms(const Placing *at, int most, const void *terms[2]) {
    const GradientTerm *term = at->placed->d_out;
    int count = 1;
    for (const GradientTerm *each = term->next; each; each = each->next)
        count++;
    terms[0] = term->data;
    Maps sum = take_gradient(at, at->placed->out, count > most ? EVERY_GROUP : 0);
    for (; count > most; count--) {
        term = term->next;
        add_backward(at, OP_ADD, CHAIN, at->stage->depends_on)->add =
            (AddWork){{terms[0], term->data}, sum};
        terms[0] = sum.data;
    }
    terms[1] = count == 2 ? term->next->data : NULL;
    return count;
}

// A late sum hands the output's gradient on as it is, which takes a single term.
static int begin_tail(const Placing *at, int most_terms, TailGradientWork *work) {
    bool adds_late = at->stage->tail[TAIL_LATE_SUM] != NULL;
    *work = (TailGradientWork){at->placed->tail, .totals = at->placed->bias_and_norm_gradients};
    work->tail.sweep.is_reversed = true; // a product has just written d_out from its start
    int terms = gather_terms(at, adds_late ? 1 : most_terms, work->d_out);
    if (adds_late) give_addend_term(at, work->d_out[0]);
    return terms;
}

static GroupSet early_addend_groups(const Stage *stage) {
    return stage->tail[TAIL_EARLY_SUM] ? stage->addend.depends_on : 0;
}

static bool takes_pooled_gradient(const PlacedStage *placed) {
    return placed->products[PASS_WEIGHT_GRADIENT].taken & OFFER_UNPOOL;
}

// The groups for whose sake the gradient of `raw` has to be stored at its full size.
static GroupSet raw_gradient_groups(const PlacedStage *placed) {
    GroupSet weight = takes_pooled_gradient(placed) ? 0 : group_of(&placed->weight);
    return weight | placed->stage->in.depends_on | early_addend_groups(placed->stage);
}

// The stage before a batchnorm, if that only pools and nothing else reads it.
static PlacedStage *pool_before_norm(const Placing *at) {
    int value = at->stage->in.value, index = (int)(at->placed - at->plan->placed);
    if (value != index || value == 0 || at->stage->in.accumulates || at->stage->tail[TAIL_POOL])
        return NULL;
    const Stage *before = at->stage - 1;
    bool only_pools = before->tail[TAIL_POOL] && has_at_most_a_pool(before) && !is_norm(before);
    return only_pools && !is_lone_pool(before) ? at->placed - 1 : NULL;
}

static void place_unpooling_norm(const Placing *at, TailGradientWork work, PlacedStage *before) {
    GroupSet full = raw_gradient_groups(before) | group_of(&before->bias);
    GroupSet pooled = takes_pooled_gradient(before) ? group_of(&before->weight) : 0;
    work.result = take_gradient(at, at->placed->in, pooled);
    Operation *unrouted = add_backward(at, OP_NORM_GRADIENT, CHAIN, pooled);
    unrouted->unless = full;
    unrouted->gradient = work;

    before->is_unpooled_by_next = true;
    before->d_pooled = work.before_routing = work.result.data;
    work.result = take_gradient(at, before->raw, full);
    before->d_raw = work.result.data;
    work.routes = before->tail.routes;
    add_backward(at, OP_NORM_GRADIENT, CHAIN, full)->gradient = work;
}

// The first of a batchnorm's two kernels, unless a product did its work. Returns the second's.
static TailGradientWork place_norm_sums(const Placing *at, GroupSet serves) {
    PlacedStage *placed = at->placed;
    const Stage *stage = at->stage;
    TailGradientWork work;
    int terms = begin_tail(at, 2, &work);
    bool stores_g = terms > 1 || stage->tail[TAIL_EARLY_SUM] || stage->tail[TAIL_DROPOUT];
    GroupSet addend = early_addend_groups(stage);
    if (placed->g_sums.parts) {
        work.sums = placed->g_sums;
    } else {
        work.sums = take_sums(work.tail.sweep.parts, placed->in.padded, false, at->arena);
        work.result = take_gradient(at, placed->out, stores_g ? stage->in.depends_on | addend : 0);
        add_backward(at, OP_TAIL_GRADIENT, CHAIN, serves | addend)->gradient = work;
        work.tail.sweep.is_reversed = false;
        if (!stores_g) return work;
        work.d_out[0] = work.result.data;
    }
    if (stage->tail[TAIL_EARLY_SUM]) give_addend_term(at, work.d_out[0]);
    work.tail.activation = ACTIVATION_NONE;
    work.tail.factor = 1;
    return work;
}

static void place_norm(const Placing *at) {
    PlacedStage *placed = at->placed;
    const Stage *stage = at->stage;
    GroupSet own = group_of(&placed->weight) | group_of(&placed->bias), in = stage->in.depends_on;
    TailGradientWork work = place_norm_sums(at, own | in);
    bool is_reversed = work.tail.sweep.is_reversed;
    work.tail.sweep =
        sweep_beside_product(&placed->out, at->plan->gpu.properties.multiProcessorCount);
    work.tail.sweep.is_reversed = is_reversed;

    // The second kernel adds up a few parts itself, if it runs.
    bool folds = sums_need_folding(&work.sums, &work.tail.sweep);
    Operation *fold = add_backward(at, OP_FOLD, CHAIN, folds ? own | in : own);
    fold->unless = folds ? 0 : in;
    fold->fold = (FoldWork){work.sums, work.totals};
    if (folds) work.sums = (ChannelSums){work.totals, 1, work.sums.padded, false};

    PlacedStage *before = pool_before_norm(at);
    if (before) {
        place_unpooling_norm(at, work, before);
        return;
    }
    work.result = take_gradient(at, placed->in, in);
    work.routes = work.tail.routes;
    add_backward(at, OP_NORM_GRADIENT, CHAIN, in)->gradient = work;
    give_term(at, &stage->in, &placed->d_in, work.result.data);
}

// Where the gradient of `raw` is there already, the bias's needs only a kernel that sums it.
static TailGradientWork sums_alone(const Placing *at) {
    Maps raw = at->placed->raw;
    Sweep sweep = sweep_over(&raw, at->plan->gpu.properties.multiProcessorCount, false);
    return (TailGradientWork){
        {raw, raw, sweep, .dropout_position = NO_VALUE, .factor = 1},
        .d_out = {at->placed->d_raw},
        .sums = take_sums(sweep.parts, raw.padded, false, at->arena),
    };
}

// Sets d_raw. Returns the sums for the bias, which have no parts if no kernel here makes them.
static ChannelSums place_tail(const Placing *at) {
    PlacedStage *placed = at->placed;
    const Stage *stage = at->stage;
    bool passes = stage->layer_count == (stage->head != NULL) + (stage_sum(stage) != NULL);
    TailGradientWork work;
    begin_tail(at, passes || takes_pooled_gradient(placed) ? 1 : 2, &work);
    placed->d_raw = placed->d_pooled = (void *)work.d_out[0];
    work.sums = placed->g_sums;
    if (!passes && !work.sums.parts) {
        GroupSet bias = group_of(&placed->bias), stored = raw_gradient_groups(placed);
        if (bias & at->plan->trained)
            work.sums = take_sums(work.tail.sweep.parts, placed->raw.padded, false, at->arena);
        work.result = take_gradient(at, placed->raw, stored);
        if (stored & at->plan->trained) work.routes = work.tail.routes;
        add_backward(at, OP_TAIL_GRADIENT, CHAIN, stored | bias)->gradient = work;
        placed->d_raw = work.result.data;
    }
    if (stage->tail[TAIL_EARLY_SUM]) give_addend_term(at, placed->d_raw);
    return work.sums;
}

static TailBefore tail_before(const PlacedStage *writer) {
    const TailSpec *tail = &writer->tail;
    const float *terms = tail->norm.terms;
    size_t padded = (size_t)tail->in.padded;
    TailBefore before = {writer->stage->tail[TAIL_POOL] ? tail->winners : tail->in.data,
                         tail->addend, .shift = tail->bias};
    if (!terms) return before;
    before.scale = terms + NORM_SCALE * padded;
    before.shift = terms + NORM_SHIFT * padded;
    before.mean = terms + NORM_MEAN * padded;
    before.inverse_deviation = terms + NORM_INVERSE_DEVIATION * padded;
    return before;
}

static void place_input_gradient(const Placing *at) {
    PlacedStage *placed = at->placed;
    const StageInput *input = &at->stage->in;
    Product *product = &placed->products[PASS_INPUT_GRADIENT];
    PlacedStage *writer = &at->plan->placed[input->value - 1];
    ask_about_input_gradient(at->plan, placed);
    product->weight = placed->products[PASS_FORWARD].weight;
    product->out.data = placed->d_raw;
    product->in = take_maps(product->in, at->arena);
    if (product->taken & OFFER_ADD) {
        product->addend = writer->d_out->data;
        writer->d_out = writer->d_out->next;
    }
    if (product->taken & OFFER_TAIL) {
        writer->g_sums = take_sums(product->sum_parts, placed->in.padded, false, at->arena);
        product->sums = writer->g_sums.data;
        product->tail = tail_before(writer);
    }
    add_backward(at, OP_PRODUCT, CHAIN, input->depends_on)->product = product;

    Maps d_in = product->in;
    if (placed->widens_input) {
        d_in = take_maps(placed->in, at->arena);
        add_backward(at, OP_RESAMPLE, CHAIN, input->depends_on)->resample =
            (ResampleWork){product->in, d_in, 1, 0, true};
    }
    give_term(at, input, &placed->d_in, d_in.data);
}

static void place_weight_gradient(const Placing *at) {
    PlacedStage *placed = at->placed;
    Product *product = &placed->products[PASS_WEIGHT_GRADIENT];
    product->in = placed->products[PASS_FORWARD].in;
    product->out.data = placed->d_raw;
    product->weight = placed->weight.gradient;
    if (product->taken & OFFER_UNPOOL) {
        product->pooled = placed->out;
        product->pooled.data = placed->d_pooled;
        product->routes = placed->tail.routes;
    }
    add_backward(at, OP_PRODUCT, placed->weight_lane, group_of(&placed->weight))->product = product;
}

// The chain's own work is queued first, so that the card starts it first.
static void place_product(const Placing *at, ChannelSums bias_sums) {
    PlacedStage *placed = at->placed;
    GroupSet bias = group_of(&placed->bias);
    fork_lane(at, SUMS_LANE, bias);
    fork_lane(at, placed->weight_lane, group_of(&placed->weight));
    if (input_needs_gradient(&at->stage->in, at->plan->trained)) place_input_gradient(at);
    if (placed->products[PASS_WEIGHT_GRADIENT].lane) place_weight_gradient(at);
    if (!(bias & at->plan->trained)) return;
    if (!bias_sums.parts) {
        TailGradientWork work = sums_alone(at);
        add_backward(at, OP_TAIL_GRADIENT, SUMS_LANE, bias)->gradient = work;
        bias_sums = work.sums;
    }
    add_backward(at, OP_FOLD, SUMS_LANE, bias)->fold =
        (FoldWork){bias_sums, placed->bias_and_norm_gradients};
}

static void place_lone_pool(const Placing *at) {
    PoolWork work = at->placed->pool;
    const void *terms[2];
    gather_terms(at, 1, terms);
    work.out.data = (void *)terms[0];
    work.in = take_maps(work.in, at->arena);
    add_backward(at, OP_POOL_GRADIENT, CHAIN, at->stage->depends_on)->pool = work;
    give_term(at, &at->stage->in, &at->placed->d_in, work.in.data);
}

void place_backward(Plan *plan, int index, Arena *arena) {
    PlacedStage *placed = &plan->placed[index];
    const Placing at = {plan, placed, placed->stage, arena};
    if (is_lone_pool(at.stage)) {
        place_lone_pool(&at);
    } else if (is_norm(at.stage)) {
        place_norm(&at);
    } else {
        ChannelSums bias_sums = placed->is_unpooled_by_next ? (ChannelSums){0} : place_tail(&at);
        if (is_product(at.stage))
            place_product(&at, bias_sums);
        else
            give_term(&at, &at.stage->in, &placed->d_in, placed->d_raw);
    }
    place_early_update(plan, placed);
}
