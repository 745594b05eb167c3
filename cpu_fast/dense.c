// Large dense layers, over the whole batch and divided among the threads by weights.
//
// The weights are stored a panel of PANEL inputs at a time: [panel][outputs][its inputs]. A task
// reads few panels, and the same ones forward and backward, so they tend to stay with one core.
// Each block is updated as soon as it has its gradient, which thus never exists as a whole.
#include "cpu_fast/plan.h"

#define SPARSE_DENSITY 0.55 // above this share of non-zero elements, the dense product is faster

enum { SLICE_PANELS = 4, MAX_SLICES = 8, LEAST_IMAGES = 16, TASKS_A_THREAD = 3 };

typedef struct {
    Plan *plan;
    const Stage *stage;
    int parts; // into which each piece of work is cut
} Job;

// Enough parts for a slow thread to leave some to the others. They change no sum's order.
static Job job_in_parts(Plan *plan, const Stage *stage, int pieces, int most_parts) {
    int threads = plan->request.threads, tasks = threads == 1 ? 1 : TASKS_A_THREAD * threads;
    return (Job){plan, stage, max_int(min_int(divide_up(tasks, pieces), most_parts), 1)};
}

static int block_count(int columns) {
    return divide_up(columns, PANEL);
}

static int block_width(int columns, int block) {
    return min_int(PANEL, columns - block * PANEL);
}

static size_t weight_place(const Stage *stage, int panel, int output) {
    const Dense *dense = &stage->dense;
    return stage->weights + (size_t)panel * PANEL * dense->outputs +
           (size_t)output * block_width(dense->inputs, panel);
}

static DenseBlock *take_blocks(const Plan *plan, Arena *arena, int columns, bool by_column) {
    DenseBlock *blocks = plan_take(arena, block_count(columns), sizeof *blocks);
    size_t entries = (size_t)(SPARSE_DENSITY * plan->capacity * min_int(columns, PANEL)) + 1;
    for (int i = 0; i < block_count(columns); i++) {
        DenseBlock block = {.by_image = lists_take(arena, plan->capacity, entries)};
        if (by_column) block.by_column = lists_take(arena, PANEL, entries);
        if (blocks) blocks[i] = block;
    }
    return blocks;
}

void dense_reserve(Plan *plan, Stage *stage, Arena *arena) {
    Dense *dense = &stage->dense;
    const Grid *in = &stage->in->grid;
    int channels = stage->layer->in.channels;
    dense->inputs = in->shape.height * in->row;
    dense->outputs = stage->out->grid.pixel;
    dense->source_pixel = in->shape.channels == channels ? in->pixel : channels;
    if (stage->kind == STAGE_SMALL_DENSE) {
        need_scratch(plan, SCRATCH_BLOCK, (size_t)dense->inputs * dense->outputs);
        return;
    }
    dense->input_blocks = take_blocks(plan, arena, dense->inputs, false);
    dense->output_blocks = take_blocks(plan, arena, dense->outputs, true);
    dense->slices = min_int(divide_up(block_count(dense->inputs), SLICE_PANELS), MAX_SLICES);
    dense->partial =
        plan_take(arena, (size_t)dense->slices * dense->outputs * plan->capacity, sizeof(float));
    need_scratch(plan, SCRATCH_BLOCK, PANEL * PANEL);
    need_scratch(plan, SCRATCH_PANEL, (size_t)plan->capacity * PANEL);
}

void dense_transfer(const Stage *stage, const Transfer *transfer) {
    const Layer *layer = stage->layer;
    int pixels = layer->in.height * layer->in.width;
    size_t in_state = layer->weight_offset;
    for (int output = 0; output < layer->out.channels; output++)
        for (int channel = 0; channel < layer->in.channels; channel++)
            for (int pixel = 0; pixel < pixels; pixel++) {
                int input = pixel * stage->dense.source_pixel + channel;
                size_t place = stage->kind == STAGE_SMALL_DENSE
                                   ? stage->weights + (size_t)output * stage->dense.inputs + input
                                   : weight_place(stage, input / PANEL, output) + input % PANEL;
                transfer_one(transfer, in_state++, place);
            }
}

// Lists a block of columns by image, if enough of it is zero.
static void list_block(const Plan *plan, const float *columns, Axis images, int width,
                       DenseBlock *block) {
    int nonzero = plan->kernels->count_nonzero(columns, images, plan->count, width);
    block->sparse = nonzero < SPARSE_DENSITY * plan->count * width;
    if (block->sparse)
        plan->kernels->list_nonzero(columns, images, plan->count, width, &block->by_image);
}

// A is the block's images from `first` on.
static void multiply_block(const Plan *plan, const Product *product, const DenseBlock *block,
                           int first) {
    Lists lists = block->by_image;
    lists.starts += first;
    if (block->sparse)
        plan->kernels->multiply_sparse(product, &lists);
    else
        plan->kernels->multiply(product);
}

static void list_inputs(void *context, int panel, int thread) {
    (void)thread;
    const Job *job = context;
    const Stage *stage = job->stage;
    list_block(job->plan, stage->in->values + panel * PANEL,
               (Axis){.stride = stage->in->grid.image}, block_width(stage->dense.inputs, panel),
               &stage->dense.input_blocks[panel]);
}

static float *partial_sums(const Plan *plan, const Dense *dense, int slice, int block, int image) {
    size_t columns_before = (size_t)slice * dense->outputs + block * PANEL;
    return dense->partial + columns_before * plan->capacity +
           image * block_width(dense->outputs, block);
}

// partial[image] = sum over a slice's inputs of in[image][input] * weights[input], for a block of
// outputs and a part of the batch. Each block of weights is transposed on its way into the cache.
static void multiply_slice(void *context, int task, int thread) {
    const Job *job = context;
    const Plan *plan = job->plan;
    const Stage *stage = job->stage;
    const Dense *dense = &stage->dense;
    int blocks = block_count(dense->outputs), piece = task / job->parts;
    int slice = piece / blocks, block = piece % blocks, output = block * PANEL;
    Range images = part_of(plan->count, task % job->parts, job->parts);
    Range panels = part_of(block_count(dense->inputs), slice, dense->slices);
    const float *weights = plan->vectors[0];
    float *transposed = plan->workers[thread].scratch[SCRATCH_BLOCK];
    int width = block_width(dense->outputs, block), end = panels.first + panels.count;
    Product product = {.rows = images.count,
                       .width = width,
                       .a_rows.stride = stage->in->grid.image,
                       .a_columns.stride = 1,
                       .b = transposed,
                       .b_rows.stride = width,
                       .c = partial_sums(plan, dense, slice, block, images.first),
                       .c_rows.stride = width};
    for (int panel = panels.first; panel < end; panel++, product.accumulate = true) {
        product.depth = block_width(dense->inputs, panel);
        product.a = image_values(stage->in, images.first) + panel * PANEL;
        plan->kernels->transpose(weights + weight_place(stage, panel, output), product.depth, width,
                                 product.depth, transposed, width);
        int next_panel = panel + 1 < end ? panel + 1 : panels.first;
        int next_block = panel + 1 < end ? block : min_int(block + 1, blocks - 1);
        product.ahead = weights + weight_place(stage, next_panel, next_block * PANEL);
        product.ahead_floats =
            block_width(dense->outputs, next_block) * block_width(dense->inputs, next_panel);
        multiply_block(plan, &product, &dense->input_blocks[panel], images.first);
    }
}

void dense_prepare_forward(Plan *plan, const Stage *stage) {
    int pieces = stage->dense.slices * block_count(stage->dense.outputs);
    Job job = job_in_parts(plan, stage, pieces, plan->count / LEAST_IMAGES);
    team_run(plan->team, block_count(stage->dense.inputs), list_inputs, &job);
    team_run(plan->team, pieces * job.parts, multiply_slice, &job);
}

void dense_stage_forward(const Stage *stage, const Group *group) {
    const Plan *plan = group->plan;
    const Dense *dense = &stage->dense;
    for (int block = 0; block < block_count(dense->outputs); block++)
        for (int image = group->first; image < group->first + group->count; image++) {
            int width = block_width(dense->outputs, block);
            float *out = image_values(stage->out, image) + stage->out->grid.origin + block * PANEL;
            if (stage->layer->bias_count)
                memcpy(out, plan->vectors[0] + stage->bias + block * PANEL, width * sizeof *out);
            else
                clear(out, width);
            plan->kernels->add_rows(partial_sums(plan, dense, 0, block, image),
                                    (ptrdiff_t)dense->outputs * plan->capacity, dense->slices,
                                    width, out);
        }
}

static const float *output_gradient(const Stage *stage, int block) {
    return stage->out->gradient + stage->out->grid.origin + block * PANEL;
}

static void list_gradient(void *context, int index, int thread) {
    (void)thread;
    const Job *job = context;
    const Stage *stage = job->stage;
    list_block(job->plan, output_gradient(stage, index), (Axis){.stride = stage->out->grid.image},
               block_width(stage->dense.outputs, index), &stage->dense.output_blocks[index]);
}

// Lists a block of the output's gradient by column too, and updates its biases.
static void prepare_learning(void *context, int index, int thread) {
    (void)thread;
    const Job *job = context;
    Plan *plan = job->plan;
    const Stage *stage = job->stage;
    DenseBlock *block = &stage->dense.output_blocks[index];
    int width = block_width(stage->dense.outputs, index), stride = stage->out->grid.image;
    if (block->sparse)
        lists_transpose(&block->by_image, 0, plan->count, (Axis){.stride = 1}, width,
                        &block->by_column);
    if (!stage->layer->bias_count) return;
    float sums[PANEL] = {0};
    plan->kernels->add_rows(output_gradient(stage, index), stride, plan->count, width, sums);
    plan_deliver(plan, stage->bias + index * PANEL, width, sums);
}

// d_in[image] = sum over outputs of d_out[image][output] * weights[output], for a panel and a part
// of the batch.
static void pass_gradient(void *context, int task, int thread) {
    (void)thread;
    const Job *job = context;
    const Plan *plan = job->plan;
    const Stage *stage = job->stage;
    const Dense *dense = &stage->dense;
    int panel = task / job->parts, in_image = stage->in->grid.image;
    Range images = part_of(plan->count, task % job->parts, job->parts);
    int width = block_width(dense->inputs, panel), blocks = block_count(dense->outputs);
    for (int block = 0; block < blocks; block++) {
        Product product = {.rows = images.count,
                           .depth = block_width(dense->outputs, block),
                           .width = width,
                           .a = output_gradient(stage, block) +
                                images.first * stage->out->grid.image,
                           .a_rows.stride = stage->out->grid.image,
                           .a_columns.stride = 1,
                           .b = plan->vectors[0] + weight_place(stage, panel, block * PANEL),
                           .b_rows.stride = width,
                           .c = stage->in->gradient + images.first * in_image + panel * PANEL,
                           .c_rows.stride = in_image,
                           .accumulate = block > 0};
        product.ahead = product.b + product.depth * width;
        if (block + 1 < blocks)
            product.ahead_floats = block_width(dense->outputs, block + 1) * width;
        multiply_block(plan, &product, &dense->output_blocks[block], images.first);
    }
}

// d_weights[output] = sum over images of d_out[image][output] * in[image], for a panel and a part
// of the outputs.
static void learn(void *context, int task, int thread) {
    const Job *job = context;
    Plan *plan = job->plan;
    const Stage *stage = job->stage;
    const Dense *dense = &stage->dense;
    int panel = task / job->parts, width = block_width(dense->inputs, panel);
    Range blocks = part_of(block_count(dense->outputs), task % job->parts, job->parts);
    float *in = plan->workers[thread].scratch[SCRATCH_PANEL]; // close together, they fit the cache
    for (int image = 0; image < plan->count; image++)
        memcpy(in + image * width, image_values(stage->in, image) + panel * PANEL,
               width * sizeof *in);
    for (int block = blocks.first; block < blocks.first + blocks.count; block++) {
        Product product = {.rows = block_width(dense->outputs, block),
                           .depth = plan->count,
                           .width = width,
                           .a = output_gradient(stage, block),
                           .a_rows.stride = 1,
                           .a_columns.stride = stage->out->grid.image,
                           .b = in,
                           .b_rows.stride = width,
                           .c = plan->workers[thread].scratch[SCRATCH_BLOCK],
                           .c_rows.stride = width};
        size_t place = weight_place(stage, panel, block * PANEL);
        product.ahead = plan->vectors[1] + place, product.ahead_floats = product.rows * width;
        if (dense->output_blocks[block].sparse)
            plan->kernels->multiply_sparse(&product, &dense->output_blocks[block].by_column);
        else
            plan->kernels->multiply(&product);
        plan_deliver(plan, place, product.rows * width, product.c);
    }
}

static void pass_and_learn(void *context, int panel, int thread) {
    pass_gradient(context, panel, thread);
    learn(context, panel, thread);
}

static Job learning_job(Plan *plan, const Stage *stage) {
    const Dense *dense = &stage->dense;
    return job_in_parts(plan, stage, block_count(dense->inputs), block_count(dense->outputs));
}

static int learning_tasks(Plan *plan, const Stage *stage) {
    if (stage->kind != STAGE_DENSE) return 0;
    return block_count(stage->dense.inputs) * learning_job(plan, stage).parts;
}

static void list_and_prepare(void *context, int index, int thread) {
    list_gradient(context, index, thread);
    prepare_learning(context, index, thread);
}

// With panels enough for the threads, each is brought into the cache only once.
void dense_stage_backward(Plan *plan, const Stage *stage) {
    int panels = block_count(stage->dense.inputs), blocks = block_count(stage->dense.outputs);
    Job passing = job_in_parts(plan, stage, panels, plan->count / LEAST_IMAGES);
    Job learning = learning_job(plan, stage);
    bool together = stage->passes_gradient && !plan->defers_learning && passing.parts == 1 &&
                    learning.parts == 1;
    bool passes_apart = stage->passes_gradient && !together;
    team_run(plan->team, blocks, passes_apart ? list_gradient : list_and_prepare, &passing);
    if (passes_apart)
        team_run_filled(plan->team,
                        (Tasks){panels * passing.parts, pass_gradient, .context = &passing},
                        (Tasks){blocks, prepare_learning, .context = &passing});
    if (!plan->defers_learning)
        team_run(plan->team, panels * learning.parts, together ? pass_and_learn : learn, &learning);
}

static void learn_deferred(void *context, int task, int thread) {
    Plan *plan = context;
    const Stage *stage = plan->stages;
    for (; task >= learning_tasks(plan, stage); stage++)
        task -= learning_tasks(plan, stage);
    double start = read_meter(plan);
    Job job = learning_job(plan, stage);
    learn(&job, task, thread);
    plan->workers[thread].spent[stage - plan->stages][true] += read_meter(plan) - start;
}

// Nothing else in the step waits for this work, and it comes in short tasks.
Tasks dense_deferred_learning(Plan *plan) {
    Tasks tasks = {0, learn_deferred, .context = plan};
    for (int i = 0; plan->defers_learning && i < plan->stage_count; i++)
        tasks.count += learning_tasks(plan, &plan->stages[i]);
    return tasks;
}
