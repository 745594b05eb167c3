#include "cuda/fused/wide/thin_tiling.h"

// What every card with bf16 can give a block.
enum { SHARED_LIMIT = 99 << 10, BLOCKS_A_MULTIPROCESSOR = 2 };
enum {
    THREADS = 32 * THIN_WARPS,
    WIDEST_BOX = 64,
    LONGEST_SIDE = 256,
    LARGEST_KERNEL = 7,
    MOST_CHANNELS = 64
};

// As even as it can be, and at most `most`.
static int even_share(int total, int most) {
    return divide_up(total, divide_up(total, most));
}

// A line of its sources, with `channels` each, must fit the threads.
static Box box_within(const Problem *problem, int pixels, int channels) {
    int sources = THREADS / (channels / OCTET) - LARGEST_KERNEL;
    int widest = min_int(WIDEST_BOX, sources / source_step(&problem->x, problem->backward) + 1);
    Box box = {.width = even_share(phase_targets(&problem->x, problem->backward), widest)};
    box.height = even_share(phase_targets(&problem->y, problem->backward),
                            min_int(LONGEST_SIDE, pixels / box.width));
    box.images = min_int(min_int(problem->batch, LONGEST_SIDE), pixels / (box.width * box.height));
    return box;
}

static Patch patch_of(Box box, int channels) {
    int octets = channels / OCTET, pixel_bytes = 16 * (octets | 1);
    return (Patch){.width = divisor_of(box.width),
                   .height = divisor_of(box.height),
                   .octets = divisor_of(octets),
                   .line_octets = divisor_of(box.width * octets),
                   .lines = box.height * box.images,
                   .lines_at_once = THREADS / (box.width * octets),
                   .pixel_bytes = pixel_bytes,
                   .line_bytes = box.width * pixel_bytes};
}

static int with_halo(const Axis *axis, bool backward, int targets) {
    int taps = divide_up(axis->kernel, phase_count(axis, backward));
    return (targets - 1) * source_step(axis, backward) + taps;
}

static Patch sources_of(const Problem *problem, Box box, int channels) {
    box.width = with_halo(&problem->x, problem->backward, box.width);
    box.height = with_halo(&problem->y, problem->backward, box.height);
    return patch_of(box, channels);
}

// Layers of more than `most_channels` keep wgmma busy enough to win, unless they have one tap.
static bool is_thin(const Problem *problem, int most_channels) {
    enum { LARGEST_STRIDE = 2 };
    if (tap_count(problem) == 1) most_channels = MOST_CHANNELS;
    // They scale nothing, and add only to an input's gradient.
    const Finish *finish = &problem->finish;
    bool is_plain =
        finish->scale == 1 && (!finish->addend || (problem->backward && finish->addend_scale == 1));
    return problem->bf16 && !problem->matrix_step && !problem->finish.pools && is_plain &&
           problem->x.stride <= LARGEST_STRIDE &&
           max_int(problem->x.kernel, problem->y.kernel) <= LARGEST_KERNEL &&
           max_int(problem->source.channels, problem->target.channels) <= most_channels;
}

static void lay_out(const Problem *problem, int multiprocessors, int pixels, ThinTiling *tiling) {
    int depth = round_up(problem->source.channels, 16);
    tiling->cover = cover_with(problem, box_within(problem, pixels, depth));
    int outer = problem->backward ? depth : tiling->channels;
    int inner = problem->backward ? tiling->channels : depth;
    tiling->weights = patch_of((Box){tap_count(problem), outer, 1}, inner);
    tiling->source = sources_of(problem, tiling->cover.box, depth);
    tiling->target = patch_of(tiling->cover.box, tiling->channels);
    int blocks = BLOCKS_A_MULTIPROCESSOR * multiprocessors;
    tiling->teams = min_int(tiling->cover.count, max_int(1, blocks / tiling->channel_tiles));

    int stages = tiling->cover.count > tiling->teams ? 2 : 1;
    tiling->sources_at = patch_bytes(&tiling->weights);
    tiling->staging_at = tiling->sources_at + stages * patch_bytes(&tiling->source);
    int staging_pixels = THIN_WARPS * THIN_SUMS / tiling->channels;
    tiling->shared_bytes = tiling->staging_at + staging_pixels * tiling->target.pixel_bytes;
    tiling->fits = tiling->shared_bytes <= SHARED_LIMIT;
}

static ThinStep step_at(const Problem *problem, const ThinTiling *tiling, const Tile *tile, int row,
                        int column, int channel) {
    const Patch *source = &tiling->source, *weights = &tiling->weights;
    return (ThinStep){row * source->line_bytes + column * source->pixel_bytes + 2 * channel,
                      kernel_tap(problem, tile, row, column) * weights->pixel_bytes +
                          channel * (problem->backward ? weights->line_bytes : 2)};
}

static void list_steps(const Problem *problem, ThinTiling *tiling) {
    int phases = tiling->cover.phases.value, count = 0;
    for (int phase = 0; phase < phases * phases; phase++) {
        Tile tile = {.across = taps_of(&problem->x, problem->backward, phase % phases),
                     .down = taps_of(&problem->y, problem->backward, phase / phases)};
        for (int row = 0; row < tile.down.count; row++)
            for (int column = 0; column < tile.across.count; column++)
                for (int channel = 0; channel < problem->source.channels; channel += 16)
                    tiling->steps[count++] = step_at(problem, tiling, &tile, row, column, channel);
        tiling->first_steps[phase + 1] = count;
    }
}

ThinTiling thin_tiling(const Problem *problem, int multiprocessors) {
    ThinTiling tiling = {.channels = problem->target.channels <= 16 ? 16 : 32};
    if (!is_thin(problem, 32)) return tiling;
    if (tap_count(problem) * divide_up(problem->source.channels, 16) > THIN_STEPS) return tiling;
    tiling.channel_tiles = divide_up(problem->target.channels, tiling.channels);
    int pixels = THIN_WARPS * THIN_SUMS / tiling.channels;
    for (; !tiling.fits && pixels >= WIDEST_BOX; pixels /= 2)
        lay_out(problem, multiprocessors, pixels, &tiling);

    list_steps(problem, &tiling);
    return tiling;
}

static void lay_out_gradient(const Problem *problem, int multiprocessors, int pixels,
                             ThinGradientTiling *tiling) {
    tiling->cover = cover_with(problem, box_within(problem, pixels, tiling->channels));
    tiling->source = sources_of(problem, tiling->cover.box, tiling->channels);
    tiling->target = patch_of(tiling->cover.box, tiling->channels);
    tiling->pixels = round_up(box_pixels(tiling->cover.box), 16);
    tiling->target.lines = divide_up(tiling->pixels, tiling->cover.box.width);

    // Each part is a whole gradient to store and add, so a multiprocessor gets a second block only
    // if there is much to do. One tap's gradient is small.
    const int many_boxes = tap_count(problem) == 1 ? 3 : 8;
    int tiles = tiling->target_tiles * tiling->source_tiles, blocks = multiprocessors;
    if (tiling->cover.count * tiles >= many_boxes * multiprocessors)
        blocks *= BLOCKS_A_MULTIPROCESSOR;
    int boxes_a_part = divide_up(tiling->cover.count, max_int(1, blocks / tiles));
    tiling->parts = divide_up(tiling->cover.count, boxes_a_part);

    tiling->stages_at = tiling->pixels * (int)sizeof(int);
    tiling->stage_bytes = patch_bytes(&tiling->source) + patch_bytes(&tiling->target);
    int loop_bytes = tiling->stages_at + min_int(2, boxes_a_part) * tiling->stage_bytes;
    int result_bytes = THIN_TAPS * tiling->span * tiling->channels * (tiling->channels + OCTET) *
                       (int)sizeof(float);
    tiling->shared_bytes = max_int(loop_bytes, result_bytes);
    tiling->fits = tiling->shared_bytes <= SHARED_LIMIT;
}

ThinGradientTiling thin_gradient_tiling(const Problem *problem, int multiprocessors) {
    enum { FEW_PIXELS = 1 << 14 }; // so few that storing wgmma's large parts would take longest
    int widest = max_int(problem->source.channels, problem->target.channels);
    ThinGradientTiling tiling = {.channels = widest <= 16 ? 16 : 32};
    bool is_short = (double)problem->batch * problem->y.targets * problem->x.targets <= FEW_PIXELS;
    if (!is_thin(problem, is_short ? MOST_CHANNELS : 32) || tap_count(problem) > THIN_TAPS)
        return tiling;
    tiling.span = tiling.channels == 16 && problem->x.kernel == 3 ? 3 : 1;
    tiling.target_tiles = divide_up(problem->target.channels, tiling.channels);
    tiling.source_tiles = divide_up(problem->source.channels, tiling.channels);
    int pixels = THIN_WARPS * THIN_SUMS / tiling.channels;
    for (; !tiling.fits && pixels >= WIDEST_BOX; pixels /= 2)
        lay_out_gradient(problem, multiprocessors, pixels, &tiling);
    return tiling;
}
