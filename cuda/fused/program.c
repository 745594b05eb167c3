#include "cuda/fused/program.h"

int head_shared_bytes(const Problem *last) {
    return 4 * HEAD_MAX_CLASSES +
           last->in_channels * (last->true_channels * number_bytes(last) + 5);
}

// Each block of the head fetches the whole last layer, so that must be small.
static bool suits_head(const Program *program) {
    const PackedStage *last = &program->packed->stages[program->packed->count - 1];
    const Problem *problem = &last->problem;
    if (!last->stage.head || last->stage.head->kind != LAYER_DENSE ||
        problem->flags & (POOL | RELU | DROPOUT) || problem->true_channels > HEAD_MAX_CLASSES ||
        problem->in_channels > 1 << 16)
        return false;
    int bytes = head_shared_bytes(problem);
    return bytes <= min_int(program->card->block_shared_bytes, 100 << 10) &&
           divide_up(program->batch, program->card->multiprocessors) <= (400 << 10) / bytes;
}

static GroupSet learning_groups(const Program *program) {
    return program->trains ? program->request->network->trained : 0;
}

bool program_runs_backward(const Program *program, int stage) {
    return stage_runs_backward(&program->packed->stages[stage].stage, learning_groups(program));
}

bool program_needs_input_gradient(const Program *program, int stage) {
    return input_needs_gradient(&program->packed->stages[stage].stage.in, learning_groups(program));
}

static bool learns(const Program *program, int stage) {
    const Layer *layer = program->packed->stages[stage].stage.head;
    return layer && weight_needs_gradient(layer, learning_groups(program));
}

static bool trains_in_bf16(const Program *program) {
    return program->trains && program->request->precision == PRECISION_BF16 &&
           program->card->has_trunk;
}

// A larger batch has enough arithmetic to repay a tiling of its own.
bool program_updates_dense(const Program *program, int stage) {
    enum { MOST_IMAGES = 256 };
    return trains_in_bf16(program) && learns(program, stage) &&
           program->packed->stages[stage].stage.head->kind == LAYER_DENSE &&
           program->batch <= MOST_IMAGES &&
           dense_shared_bytes(program->batch) <= program->card->block_shared_bytes;
}

bool program_has_product(const Program *program, int stage, ProductKind kind) {
    if (!program->packed->stages[stage].stage.head || stage < program->trunk.resident) return false;
    if (kind == WEIGHT_GRADIENT)
        return learns(program, stage) && stage >= program->trunk.count &&
               !program_updates_dense(program, stage);
    if (program->has_head && stage == program->packed->count - 1) return false;
    return kind == FORWARD || program_needs_input_gradient(program, stage);
}

static void plan_trunk(Program *program) {
    TrunkStage stages[TRUNK_MAX_LAYERS];
    int count = 0,
        most = trains_in_bf16(program) ? min_int(program->packed->count, TRUNK_MAX_LAYERS) : 0;
    for (; count < most; count++) {
        const PackedStage *own = &program->packed->stages[count];
        if (!own->stage.head || own->stage.head->kind != LAYER_CONV) break;
        stages[count] = (TrunkStage){own->problem, learns(program, count),
                                     program_needs_input_gradient(program, count)};
        stages[count].problem.batch = program->batch;
    }
    int tiles = 0;
    for (int s = 0; s < program->packed->count; s++)
        if (program_updates_dense(program, s))
            tiles += dense_tiles(&program->packed->stages[s].problem);
    trunk_plan(program->card, stages, count, tiles, &program->trunk);
}

// Keeps only the flags that matter to this kind, so that like problems share a tuned entry.
static Problem problem_of(const Program *program, int stage, ProductKind kind) {
    Problem problem = program->plans[stage].problem;
    problem.kind = kind;
    if (kind == FORWARD) {
        if (program->has_head && stage == program->packed->count - 2) problem.flags |= FEEDS_HEAD;
    } else if (kind == INPUT_GRADIENT) {
        int before = program->plans[stage - 1].problem.flags;
        problem.flags &= BF16 | POOL;
        if (before & (RELU | DROPOUT) && !(before & POOL)) problem.flags |= GATED;
    } else {
        problem.flags &= BF16 | POOL | BIAS;
    }
    return problem;
}

Status program_plan(Program *program, int batch, Error *error) {
    const PackedNetwork *packed = program->packed;
    program->batch = batch;
    program->has_head = suits_head(program);
    plan_trunk(program);
    for (int s = 0; s < packed->count; s++) {
        StagePlan *plan = &program->plans[s];
        plan->problem = packed->stages[s].problem;
        plan->problem.batch = batch;
        if (!program->trains) plan->problem.flags &= ~DROPOUT;
        for (ProductKind kind = FORWARD; kind <= WEIGHT_GRADIENT; kind++) {
            plan->choices[kind] = (Choice){0};
            if (!program_has_product(program, s, kind)) continue;
            Problem problem = problem_of(program, s, kind);
            if (tiling_choose(program->card, &problem, &plan->choices[kind])) continue;
            const Layer *layer = packed->stages[s].stage.head;
            return FAIL(error, STATUS_UNAVAILABLE,
                        "%s%d is too large for the %d KB of shared memory that a block has here",
                        layer->type->word, layer->number, program->card->block_shared_bytes / 1024);
        }
    }
    return STATUS_OK;
}

static void lay_out_stage(Program *program, int s, Arena *arena) {
    StagePlan *plan = &program->plans[s];
    PaddedTensor out;
    size_output(&out, &plan->problem);
    size_t numbers = (size_t)out.images * (size_t)(out.height * out.width * out.channels);
    size_t bytes = (size_t)number_bytes(&plan->problem);
    plan->out = arena_take(arena, numbers, bytes);
    plan->routes = arena_take(arena, numbers, 1);
    plan->gradient = program_runs_backward(program, s) ? arena_take(arena, numbers, bytes) : NULL;

    size_t parts = (size_t)plan->choices[FORWARD].tiling.parts;
    plan->sum_parts = parts > 1 ? arena_take(arena, parts * numbers, sizeof(float)) : NULL;
    parts = (size_t)plan->choices[WEIGHT_GRADIENT].tiling.parts;
    numbers = (size_t)program->packed->stages[s].count;
    plan->gradient_parts = parts > 1 ? arena_take(arena, parts * numbers, sizeof(float)) : NULL;
}

static void lay_out_tiled_weights(ConvolveJob *job, Arena *arena) {
    for (ImagePass *pass = job->passes; pass < job->passes + job->pass_count; pass++)
        pass->weights.values =
            arena_take(arena, (size_t)pass->tap_groups, (size_t)tap_group_bytes(&pass->weights));
}

static void lay_out_trunk(Program *program, Arena *arena) {
    Trunk *trunk = &program->trunk;
    lay_out_tiled_weights(&trunk->forward.job, arena);
    lay_out_tiled_weights(&trunk->backward.job, arena);
    for (int s = 0; s < trunk->count; s++) {
        const TrunkGradient *layer = &trunk->gradients[s];
        size_t fragments = (size_t)layer->part_count * (size_t)part_fragments(layer);
        program->plans[s].trunk_parts = arena_take(arena, fragments, sizeof(float[WARP][4]));
    }
}

void program_lay_out(Program *program, size_t samples, Arena *arena) {
    const PackedNetwork *packed = program->packed;
    size_t batch = (size_t)program->batch, dropouts = (size_t)packed->dropout_count;
    size_t sample_results = program->trains ? 1 : (size_t)program->request->network->classes;
    program->results = arena_take(arena, samples * sample_results, sizeof(float));
    program->dropout_layers = arena_take(arena, dropouts, sizeof(int));
    for (int i = 0; i < (program->trains ? 2 : 1); i++) {
        StepInputs *inputs = &program->inputs[i];
        Shape shape = packed->input;
        inputs->header = arena_take(arena, 1, sizeof(StepHeader));
        inputs->labels = arena_take(arena, batch, sizeof(int32_t));
        inputs->keys = arena_take(arena, dropouts * batch, sizeof(uint64_t));
        size_tensor(&inputs->input, program->batch, shape.height, shape.width, shape.channels);
        inputs->input.values = arena_take(arena, batch * (size_t)shape_size(shape),
                                          (size_t)number_bytes(&packed->stages[0].problem));
    }
    for (int s = 0; s < packed->count; s++)
        lay_out_stage(program, s, arena);
    lay_out_trunk(program, arena);
}
