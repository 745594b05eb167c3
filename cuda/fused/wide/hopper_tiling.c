#include "cuda/fused/wide/hopper_tiling.h"

#include <math.h>

enum { SHARED_LIMIT = 227 << 10, STAYING_WEIGHT_BYTES = 72 << 10, FEWEST_STAGES = 3 };
enum { GRADIENT_SHARED_LIMIT = 218 << 10 }; // leaves a batchnorm's gradient its 8 KB
enum { TILE_ROW_BYTES = 2 * TILE_CHANNELS };

// Of one product of a gradient. Its strips overlap in shared memory, but memcheck wants room for
// them as if they did not.
enum { STRIPS_BYTES = SHARED_TAPS * WGMMA_DEPTH * TILE_ROW_BYTES };

// The kernel has a main loop for each.
static const int COLUMN_CHOICES[] = {64, 128, 192, 224, 240, 256};

// The estimates' constants, for one multiprocessor while all are busy.
static const float COPY_ROW_CYCLES = 2.9F, PART_ROW_CYCLES = 5, STAGE_CYCLES = 60;
static const float ISSUE_CYCLES = 250; // for one thread to work out a stage's copy
static const float STORE_CYCLES = 400, STORE_CYCLES_A_PIXEL = 6;
static const float PART_BYTES_A_CYCLE = 2000; // of the whole card, written and read again

bool hopper_takes(const Problem *problem) {

    return problem->bf16 && problem->x.stride <= MAX_COPY_STRIDE;
}

static bool is_plain_3x3(const Problem *problem) {
    return problem->x.kernel == 3 && problem->y.kernel == 3 && problem->x.stride == 1;
}

static int chunk_for(int channels) {
    if (channels <= 16) return 16;
    return channels <= 32 ? 32 : 64;
}

// The tensor cores' time, or that of reading both operands from shared memory.
static float wgmma_cycles(int columns) {
    return fmaxf((float)columns / 2, (float)(TILE_CHANNELS + columns) / 4);
}

static float copy_cycles(int rows) {
    return (float)rows * COPY_ROW_CYCLES;
}

// Such a row, which is filled up with zeros, takes a copy longer than a whole one.
static bool has_part_rows(const Problem *problem) {
    return problem->source.channels < chunk_for(problem->source.channels);
}

static float source_cycles(const Problem *problem, int rows) {
    return has_part_rows(problem) ? (float)rows * PART_ROW_CYCLES : copy_cycles(rows);
}

static bool can_be_copied(const Problem *problem, Box box, int taps) {
    int step = source_step(&problem->x, problem->backward);
    bool shifts_by_groups = taps == 1 || box.height * box.images % GROUP_ROWS == 0;
    return shifts_by_groups && box.images <= MAX_BOX_SIDE && box.height * step <= MAX_BOX_SIDE &&
           (box.width + taps - 1) * step <= MAX_BOX_SIDE;
}

// How many taps along y a box meets, on average.
static float mean_tap_rows(const Problem *problem, const Cover *cover) {
    Box box = cover->box;
    int phases = phase_count(&problem->y, problem->backward), rows = 0;
    for (int phase = 0; phase < phases; phase++) {
        Taps taps = taps_of(&problem->y, problem->backward, phase);
        for (int row = 0; row < cover->down.value; row++) {
            TapRange range =
                taps_inside(&problem->y, problem->backward, taps, row * box.height, box.height);
            rows += range.end - range.first;
        }
    }
    return (float)rows / (float)(phases * cover->down.value);
}

// Fills what is left between `at` and `reserved` bytes at the end. Returns where the ring ends.
static int lay_out_ring(RingLayout *ring, int at, int stage_bytes, int reserved, int limit) {
    ring->at = at;
    ring->stage_bytes = round_up(stage_bytes, TILE_ALIGNMENT);
    int room = limit - at - reserved - BARRIER_BYTES;
    ring->stages = min_int(MAX_STAGES, room / ring->stage_bytes);
    int end = at + ring->stages * ring->stage_bytes;
    ring->barriers_at = end + reserved;
    return end;
}

static void lay_out_correlation(const Problem *problem, CorrelationTiling *tiling) {
    int row_bytes = 2 * tiling->chunk;
    int halo = (tiling->taps - 1) * tiling->pitch + tiling->rows - 1;
    tiling->tap_bytes = TILE_CHANNELS * row_bytes;
    tiling->source_bytes = (tiling->cover.box.width + tiling->taps - 1) * tiling->pitch * row_bytes;

    double all_weights = (double)tap_count(problem) * tiling->chunks * tiling->tap_bytes;
    bool all_tiles_alike =
        phase_count(&problem->x, problem->backward) == 1 && !problem->matrix_step;
    tiling->weights_stay = all_weights <= STAYING_WEIGHT_BYTES && all_tiles_alike &&
                           tiling->cover.count > tiling->teams;
    int ring_at = tiling->weights_stay ? (int)all_weights : 0;
    int stage_weights = tiling->weights_stay ? 0 : tiling->taps * tiling->tap_bytes;
    int staging_bytes = tiling->columns * TILE_ROW_BYTES;
    tiling->staging_at =
        lay_out_ring(&tiling->ring, ring_at, stage_weights + (tiling->columns + halo) * row_bytes,
                     staging_bytes + MAX_BOX_SIDE * PLACE_BYTES, SHARED_LIMIT);
    tiling->places_at = tiling->staging_at + staging_bytes;
    tiling->shared_bytes = tiling->ring.barriers_at + BARRIER_BYTES;
}

// A tile's copies, products and stores overlap with other tiles', so the slowest of them counts.
static float correlation_cycles(const Problem *problem, const CorrelationTiling *tiling) {
    int row_bytes = 2 * tiling->chunk, phases = phase_count(&problem->x, problem->backward);
    float rows = tiling->rows > 1 ? (float)tiling->rows : mean_tap_rows(problem, &tiling->cover);
    float taps = rows * (float)problem->x.kernel / (float)phases;
    int stages_a_row =
        divide_up(divide_up(problem->x.kernel, phases), tiling->taps) * tiling->chunks;
    float stages = rows * (float)stages_a_row / (float)tiling->rows;

    float depth = (float)(tiling->chunks * tiling->depth);
    float products = taps * depth * wgmma_cycles(tiling->columns) + (stages + 3) * STAGE_CYCLES;
    float copies =
        stages * fmaxf(ISSUE_CYCLES, source_cycles(problem, tiling->source_bytes / row_bytes));
    if (!tiling->weights_stay) copies += taps * (float)tiling->chunks * copy_cycles(TILE_CHANNELS);
    float stores = STORE_CYCLES + STORE_CYCLES_A_PIXEL * (float)tiling->columns;

    float slowest = fmaxf(fmaxf(products, copies), stores);
    float overlapped = products + copies + stores - slowest;
    return (float)divide_up(tiling->cover.count, tiling->teams) * (slowest + overlapped / 8) +
           stores;
}

// Where a pixel has few channels, copying it takes longer than its products. It can then pay to
// fetch each only once, and to compute the halo's rows for nothing.
static bool can_share_rows(const Problem *problem) {
    return is_plain_3x3(problem) && problem->source.channels < TILE_CHANNELS;
}

CorrelationTiling correlation_tiling_with(const Problem *problem, int multiprocessors, Box box) {
    CorrelationTiling tiling = {.cover = cover_with(problem, box), .cycles = INFINITY};
    tiling.rows = box.images == 1 && can_share_rows(problem) ? 3 : 1;
    tiling.pitch = (box.height + tiling.rows - 1) * box.images;
    for (int i = COUNT_OF(COLUMN_CHOICES) - 1;
         i >= 0 && COLUMN_CHOICES[i] >= box.width * tiling.pitch; i--)
        tiling.columns = COLUMN_CHOICES[i];
    int phases = phase_count(&problem->x, problem->backward);
    bool is_unstrided = source_step(&problem->x, problem->backward) == 1;
    tiling.taps = is_unstrided ? min_int(SHARED_TAPS, divide_up(problem->x.kernel, phases)) : 1;
    bool cuts_windows = problem->finish.pools && (box.width % 2 || box.height % 2);
    bool mixes_matrices = problem->matrix_step && box.height > 1;
    if (!tiling.columns || cuts_windows || mixes_matrices) return tiling;
    if (tiling.rows == 1 && !can_be_copied(problem, box, tiling.taps)) return tiling;

    tiling.chunk = chunk_for(problem->source.channels);
    tiling.chunks = divide_up(problem->source.channels, tiling.chunk);
    tiling.depth = divide_up(problem->source.channels, tiling.chunks * WGMMA_DEPTH);
    tiling.channel_tiles = divide_up(problem->target.channels, TILE_CHANNELS);

    tiling.teams = min_int(tiling.cover.count, max_int(1, multiprocessors / tiling.channel_tiles));
    lay_out_correlation(problem, &tiling);
    if (tiling.rows > 1 && !tiling.weights_stay) return tiling;
    if (tiling.ring.stages < FEWEST_STAGES) return tiling;
    tiling.stages = divisor_of(tiling.ring.stages);
    tiling.cycles = correlation_cycles(problem, &tiling);
    return tiling;
}

// The most images, up to the batch, that make whole groups and fit in `pixels`.
static int images_within(const Problem *problem, int width, int height, int pixels) {
    int unit = 1;
    while (unit * height % GROUP_ROWS)
        unit *= 2;
    return min_int(pixels / (width * height) / unit * unit, round_up(problem->batch, unit));
}

static void keep_faster(const Problem *problem, int multiprocessors, Box box,
                        CorrelationTiling *best) {
    CorrelationTiling tiling = correlation_tiling_with(problem, multiprocessors, box);
    if (tiling.cycles < best->cycles) *best = tiling;
}

CorrelationTiling correlation_tiling(const Problem *problem, int multiprocessors) {
    CorrelationTiling best = {.cycles = INFINITY};
    int widest = phase_targets(&problem->x, problem->backward);
    int tallest = phase_targets(&problem->y, problem->backward);
    for (int i = 0; i < COUNT_OF(COLUMN_CHOICES); i++)
        for (int height = 1; height <= min_int(tallest, COLUMN_CHOICES[i]); height++)
            for (int width = 1; width <= min_int(widest, COLUMN_CHOICES[i] / height); width++) {
                Box box = {width, height, images_within(problem, width, height, COLUMN_CHOICES[i])};
                if (box.images) keep_faster(problem, multiprocessors, box, &best);
                box.images = 1;
                if (can_share_rows(problem) && COLUMN_CHOICES[i] == MAX_BOX_SIDE)
                    keep_faster(problem, multiprocessors, box, &best);
            }
    return best;
}

static float overlapping_cycles(float products, float copies) {
    return fmaxf(products, copies) + fminf(products, copies) / 8 + 2 * STAGE_CYCLES;
}

static float gradient_box_cycles(const Problem *problem, const GradientTiling *tiling) {
    int pixels = box_pixels(tiling->cover.box), row_bytes = 2 * tiling->chunk;
    int strips = min_int(tiling->strips, BLOCK_STRIPS);
    float warpgroups = (float)divide_up(strips, SHARED_TAPS), copy_count = (float)strips;
    if (tiling->shares_copies) {
        warpgroups *= mean_tap_rows(problem, &tiling->cover) / (float)problem->y.kernel;
        copy_count = tiling->shares_rows ? 1 : warpgroups;
    }
    int depth = pixels / WGMMA_DEPTH;
    float products = warpgroups * (float)depth * wgmma_cycles(SHARED_TAPS * tiling->chunk);
    float copies =
        copy_cycles(pixels) + copy_count * source_cycles(problem, tiling->copy_bytes / row_bytes);
    return overlapping_cycles(products, fmaxf(copies, ISSUE_CYCLES * (1 + copy_count / 4)));
}

// More parts keep more multiprocessors busy, but each is a whole gradient to store and add.
static void choose_parts(const Problem *problem, int multiprocessors, float box_cycles,
                         GradientTiling *tiling) {
    tiling->shared_bytes =
        min_int(GRADIENT_SHARED_LIMIT, tiling->ring.barriers_at + BARRIER_BYTES + 2 * STRIPS_BYTES);
    tiling->channel_tiles = divide_up(problem->target.channels, TILE_CHANNELS);
    tiling->strip_tiles = divide_up(tiling->strips, BLOCK_STRIPS);
    if (tiling->ring.stages < FEWEST_STAGES + tiling->shares_rows) return;

    int tiles = tiling->channel_tiles * tiling->strip_tiles;

    float part_cycles = (float)(weight_count(problem) * sizeof(float)) / PART_BYTES_A_CYCLE;
    int most = min_int(tiling->cover.count, max_int(1, multiprocessors / tiles));
    for (int parts = 1; parts <= most; parts++) {
        float boxes =
            (float)divide_up(tiling->cover.count, parts) + 1; // the first copy hides behind none
        float cycles = boxes * box_cycles + (float)parts * part_cycles;
        if (cycles >= tiling->cycles) continue;
        tiling->cycles = cycles;
        tiling->parts = parts;
    }
}

// A box spans the map, with room for the halo. See hopper_sparse_gradient.cu.
static Box sparse_box(const Problem *problem, int height) {
    int width = round_up(problem->x.targets + 2, GROUP_ROWS);
    return (Box){width, height, width % 32 ? 4 : 1};
}

static GradientTiling sparse_tiling_with(const Problem *problem, int multiprocessors, int height) {
    enum { SPARSE_DEPTH = 2 * WGMMA_DEPTH, ROUTE_MULTIPLE = 16 };
    Box box = sparse_box(problem, height);
    GradientTiling tiling = {.cover = cover_with(problem, box), .cycles = INFINITY};
    if (!is_plain_3x3(problem) || height % 2 || problem->target.channels % ROUTE_MULTIPLE)
        return tiling;
    if (max_int(box.width, height + 2) > MAX_BOX_SIDE) return tiling;
    if (box.width == GROUP_ROWS) return tiling; // the halo's columns would cost all that is won

    tiling.chunk = max_int(32, chunk_for(problem->source.channels));
    tiling.strips = divide_up(problem->source.channels, tiling.chunk) * BLOCK_STRIPS;
    int sources = box.width * (height + 2) * box.images, windows = box_pixels(box) / 4;
    tiling.copy_bytes = sources * 2 * tiling.chunk;
    tiling.target_bytes = windows * TILE_ROW_BYTES;
    lay_out_ring(&tiling.ring, 0, tiling.copy_bytes + tiling.target_bytes * 3 / 2, 0,
                 GRADIENT_SHARED_LIMIT);

    float rows = (float)problem->y.targets / (float)tiling.cover.down.value;
    float products = rows * (float)(box.width * box.images) / SPARSE_DEPTH * GRADIENT_WARPGROUPS *
                     wgmma_cycles(SHARED_TAPS * tiling.chunk);
    float copies = source_cycles(problem, sources) + 2 * copy_cycles(windows);
    choose_parts(problem, multiprocessors, overlapping_cycles(products, copies), &tiling);
    return tiling;
}

GradientTiling gradient_tiling_with(const Problem *problem, int multiprocessors, Box box) {
    if (problem->finish.pools) return sparse_tiling_with(problem, multiprocessors, box.height);
    GradientTiling tiling = {.cover = cover_with(problem, box), .cycles = INFINITY};
    tiling.shares_copies = problem->x.kernel == SHARED_TAPS && problem->x.stride == 1;
    tiling.shares_rows = is_plain_3x3(problem) && problem->y.pad == 1 && box.height == 1 &&
                         problem->y.targets <= problem->y.sources;
    if (tiling.shares_rows) { // a last row that only the sources have needs a box too
        Problem taller = *problem;
        taller.y.targets = min_int(problem->y.sources, problem->y.targets + 1);
        tiling.cover = cover_with(&taller, box);
    }
    int taps = tiling.shares_copies ? SHARED_TAPS : 1, pixels = box_pixels(box);
    if (pixels % WGMMA_DEPTH || !can_be_copied(problem, box, taps)) return tiling;

    tiling.chunk = chunk_for(problem->source.channels);
    tiling.strips = divide_up(problem->source.channels, tiling.chunk) * tap_count(problem);
    int column_bytes = box.height * box.images * 2 * tiling.chunk;
    tiling.target_bytes = pixels * TILE_ROW_BYTES;
    tiling.copy_bytes = (box.width + taps - 1) * column_bytes;
    tiling.strip_step = tiling.shares_copies ? column_bytes : tiling.copy_bytes;
    tiling.warpgroup_step = tiling.copy_bytes * SHARED_TAPS / taps;
    int warpgroups = min_int(GRADIENT_WARPGROUPS, divide_up(tiling.strips, SHARED_TAPS));
    if (tiling.shares_rows) warpgroups = 1;
    lay_out_ring(&tiling.ring, 0, tiling.target_bytes + warpgroups * tiling.warpgroup_step,
                 STRIPS_BYTES, GRADIENT_SHARED_LIMIT);
    choose_parts(problem, multiprocessors, gradient_box_cycles(problem, &tiling), &tiling);
    return tiling;
}

GradientTiling gradient_tiling(const Problem *problem, int multiprocessors) {
    enum { MOST_PIXELS = 256 };
    GradientTiling best = {.cycles = INFINITY};
    int widest = round_up(problem->x.targets, 2), tallest = problem->y.targets;
    for (int images = 1; images <= MOST_PIXELS; images *= 2)
        for (int height = 1; height <= min_int(tallest, MOST_PIXELS / images); height++)
            for (int width = 1; width <= min_int(widest, MOST_PIXELS / images / height); width++) {
                Box box = {width, height, images};
                GradientTiling tiling = gradient_tiling_with(problem, multiprocessors, box);
                if (tiling.cycles < best.cycles) best = tiling;
            }
    return best;
}
