// Each kernel set against sums in double, at sizes on both sides of every tile and block.
#include <float.h>

#include "base/random.h"
#include "tests/unit/check.h"
#include "tests/unit/cpu_kernel_sets.h"

enum { MOST_ROWS = 32, MOST_DEPTH = 272, MOST_WIDTH = 25 * MAX_LANES, GUARD = 3 };
enum { A_STRIDE = MOST_DEPTH + 1, B_STRIDE = 448, C_STRIDE = MOST_WIDTH + GUARD };

static float a[MOST_ROWS * A_STRIDE], b[MOST_DEPTH * B_STRIDE];
static float c[(MOST_ROWS + 1) * C_STRIDE], c_before[(MOST_ROWS + 1) * C_STRIDE];
static uint64_t drawn;

static void fill(float *values, int count, double density) {
    for (int i = 0; i < count; i++) {
        bool zero = random_uniform(1, drawn++) >= density;
        values[i] = zero ? 0 : (float)(2 * random_uniform(1, drawn++) - 1);
    }
}

// A sum of n terms is off by at most n roundings of the sum of their magnitudes.
static bool product_is_right(const Product *p) {
    for (int row = 0; row <= p->rows; row++)
        for (int column = 0; column < p->width + GUARD; column++) {
            bool inside = row < p->rows && column < p->width;
            ptrdiff_t at = (row < p->rows ? axis_offset(p->c_rows, row) : row * C_STRIDE) + column;
            double sum = inside && !p->accumulate ? 0 : c_before[at], size = fabs(sum);
            for (int k = 0; inside && k < p->depth; k++) {
                double term =
                    (double)a[axis_offset(p->a_rows, row) + axis_offset(p->a_columns, k)] *
                    b[axis_offset(p->b_rows, k) + column];
                sum += term, size += fabs(term);
            }
            if (!(fabs(c[at] - sum) <= inside * (p->depth + 1) * FLT_EPSILON * size)) return false;
        }
    return true;
}

static Axis reversed(int *table, int count, int stride) {
    for (int i = 0; i < count; i++)
        table[i] = (count - 1 - i) * stride;
    return (Axis){.offsets = table};
}

static Product plain_product(int rows, int depth, int width, bool accumulate) {
    memcpy(c, c_before, sizeof c);
    return (Product){.rows = rows,
                     .depth = depth,
                     .width = width,
                     .a = a,
                     .a_rows.stride = A_STRIDE,
                     .a_columns.stride = 1,
                     .b = b,
                     .b_rows.stride = B_STRIDE,
                     .c = c,
                     .c_rows.stride = C_STRIDE,
                     .accumulate = accumulate,
                     .ahead = b,
                     .ahead_floats = depth};
}

static void test_dense_products(const Kernels *kernels) {
    static const int ROWS[] = {1, 2, 3, 4, 5, 6, 7, 9, 10, 13, 25},
                     DEPTHS[] = {1, 9, 128, 129, 257};
    int tables[4][MOST_DEPTH], variant = 0;
    fill(a, COUNT_OF(a), 1);
    for (int r = 0; r < COUNT_OF(ROWS); r++)
        for (int d = 0; d < COUNT_OF(DEPTHS); d++)
            for (int vectors = 1; vectors <= 5; vectors++, variant++) {
                Product p =
                    plain_product(ROWS[r], DEPTHS[d], vectors * kernels->lanes, variant % 2);
                if (variant % 3 == 0) {
                    p.a_rows = reversed(tables[0], p.rows, A_STRIDE);
                    p.a_columns = reversed(tables[1], p.depth, 1);
                    p.b_rows = reversed(tables[2], p.depth, B_STRIDE);
                    p.c_rows = reversed(tables[3], p.rows, C_STRIDE);
                }
                kernels->multiply(&p);
                CHECK_THAT(product_is_right(&p), "%s: dense %d x %d x %d", kernels->name, p.rows,
                           p.depth, p.width);
            }
}

static void test_sparse_products(const Kernels *kernels) {
    static const double DENSITIES[] = {0, 0.02, 0.4, 1};
    enum { ROWS = 7, DEPTH = 48, ROOM = ROWS * DEPTH + MAX_LANES };
    int starts[ROWS + 1], indices[ROOM];
    float values[ROOM];
    Lists lists = {starts, indices, values, .index_step = 1};
    for (int d = 0; d < COUNT_OF(DENSITIES); d++) {
        fill(a, COUNT_OF(a), DENSITIES[d]);
        int nonzero = 0;
        for (int i = 0; i < ROWS * DEPTH; i++)
            nonzero += a[i / DEPTH * A_STRIDE + i % DEPTH] != 0;
        Axis rows = {.stride = A_STRIDE};
        kernels->list_nonzero(a, NULL, rows, ROWS, DEPTH, &lists);
        CHECK(starts[ROWS] == nonzero && kernels->count_nonzero(a, rows, ROWS, DEPTH) == nonzero);
        for (int variant = 0; variant < 2 * 25; variant++) {
            Product p = plain_product(ROWS, DEPTH, (variant / 2 + 1) * kernels->lanes, variant % 2);
            kernels->multiply_sparse(&p, &lists);
            CHECK_THAT(product_is_right(&p), "%s: sparse, %d wide at density %g", kernels->name,
                       p.width, DENSITIES[d]);
        }
    }
    float row[MAX_LANES] = {-0.0f, NAN, 0, INFINITY};
    const int labels[MAX_LANES] = {70, 71, 72, 73};
    kernels->list_nonzero(row, labels, (Axis){0}, 1, MAX_LANES, &lists);
    CHECK(starts[1] == 2 && indices[0] == 71 && indices[1] == 73);
    kernels->list_nonzero(row, NULL, (Axis){0}, 1, MAX_LANES, &lists);
    CHECK(starts[1] == 2 && indices[0] == 1 && isnan(values[0]) && indices[1] == 3);
}

// Pixel by pixel, `to` has what it had in the rows that are left alone, and else the sum.
static bool spread_is_right(const Spread *s) {
    int height = s->height + 2, width = s->width + 2;
    for (int at = 0; at < s->images * s->image; at++) {
        int image = at / (int)s->image, y = at % (int)s->image / (int)s->row;
        int x = at % (int)s->row / s->pixel, column = at % s->pixel;
        bool inside = y >= s->first_row && y < min_int(s->end_row, height) && x < width;
        double sum = inside && !s->accumulate ? 0 : c_before[at], size = fabs(sum);
        for (int tap = 0; inside && tap < 9; tap++) {
            int i = tap / 3, j = tap % 3;
            if (y < i || y - i >= s->height || x < j || x - j >= s->width) continue;
            const float *values = a + ((image * s->height + y - i) * s->width + x - j) * s->depth;
            for (int k = 0; k < s->depth; k++) {
                double term =
                    (double)values[k] * b[i * s->filter_layer + (3 * k + j) * s->pixel + column];
                sum += term, size += fabs(term);
            }
        }
        if (!(fabs(c[at] - sum) <= inside * (9 * s->depth + 1) * FLT_EPSILON * size)) return false;
    }
    return true;
}

static void test_spread(const Kernels *kernels) {
    static const double DENSITIES[] = {0, 0.01, 0.3, 1};
    enum { IMAGES = 2, HEIGHT = 3, WIDTH = 4, DEPTH = 32, PIXELS = IMAGES * HEIGHT * WIDTH };
    int starts[PIXELS + 1], indices[PIXELS * DEPTH + MAX_LANES] = {0}, lanes = kernels->lanes;
    float values[COUNT_OF(indices)];
    for (int variant = 0; variant < 8 * 2 * COUNT_OF(DENSITIES); variant++) {
        int pixel = (2 + variant / 2 % 8) * lanes, margin = variant % 3;
        double density = DENSITIES[variant / 16];
        fill(a, PIXELS * DEPTH, density);
        memcpy(c, c_before, sizeof c);
        Lists lists = {starts, indices, values, spread_index_step(pixel, lanes)};
        kernels->list_nonzero(a, NULL, (Axis){.stride = DEPTH}, PIXELS, DEPTH, &lists);
        Spread s = {IMAGES,
                    HEIGHT,
                    WIDTH,
                    DEPTH,
                    b,
                    c,
                    .filter_layer = (3 * DEPTH + 1) * pixel,
                    .image = (HEIGHT + 3) * (WIDTH + 3) * pixel,
                    .row = (WIDTH + 3) * pixel,
                    .pixel = pixel,
                    .first_row = margin,
                    .end_row = HEIGHT + 2 - margin,
                    .accumulate = variant % 2,
                    .upcoming = &(Upcoming){b, b + DEPTH}};
        kernels->spread(&s, &lists);
        CHECK_THAT(spread_is_right(&s), "%s: spread, %d wide at density %g", kernels->name, pixel,
                   density);
    }
}

static float *in_plane(Planes planes, int lanes, int plane, int row, int column) {
    return planes.data + plane * planes.plane + column / lanes * planes.block + row * lanes +
           column % lanes;
}

static bool planes_are_right(const PlaneProduct *p, int lanes) {
    for (int plane = 0; plane < p->planes; plane++)
        for (int i = 0; i < p->rows * p->width; i++) {
            int row = i / p->width, column = i % p->width;
            Range needed = p->needed ? p->needed[plane] : (Range){0, p->rows};
            const float *result = in_plane(p->c, lanes, plane, row, column);
            if (row < needed.first || row >= needed.first + needed.count) {
                if (*result != c_before[result - c]) return false;
                continue;
            }
            double sum = p->accumulate ? c_before[result - c] : 0, size = fabs(sum);
            for (int k = 0; k < p->depth; k++) {
                double term = p->transposes_a ? *in_plane(p->a, lanes, plane, k, row)
                                              : *in_plane(p->a, lanes, plane, row, k);
                term *= *in_plane(p->b, lanes, plane, k, column);
                sum += term;
                size += fabs(term);
            }
            if (!(fabs(*result - sum) <= (p->depth + 1) * FLT_EPSILON * size)) return false;
        }
    return true;
}

static void test_plane_products(const Kernels *kernels) {
    enum { ROWS = 24, DEPTH = 144, VECTORS = 7 };
    static const int SIZES[][2] = {{1, 1}, {8, 17}, {9, 128}, {ROWS, 129}};
    int lanes = kernels->lanes;
    fill(a, COUNT_OF(a), 1);
    for (int variant = 0; variant < 2 * VECTORS * COUNT_OF(SIZES); variant++) {
        const int *size = SIZES[variant / 2 / VECTORS];
        bool transposes = variant % 2;
        PlaneProduct p = {.planes = 2,
                          .rows = size[0],
                          .depth = size[1],
                          .width = (variant / 2 % VECTORS + 1) * lanes,
                          .a = {a, ROWS * DEPTH, (transposes ? DEPTH : ROWS) * lanes},
                          .b = {b, VECTORS * DEPTH * lanes, DEPTH * lanes},
                          .c = {c, VECTORS * ROWS * lanes, ROWS * lanes},
                          .transposes_a = transposes,
                          .accumulate = variant % 3 == 0};
        const Range needed[] = {{PLANE_ROWS, PLANE_ROWS}, {0, variant % 3 * PLANE_ROWS}};
        if (p.rows == ROWS && variant % 4 == 0) p.needed = needed;
        memcpy(c, c_before, sizeof c);
        kernels->multiply_planes(&p);
        CHECK_THAT(planes_are_right(&p, lanes), "%s: planes %d x %d x %d", kernels->name, p.rows,
                   p.depth, p.width);
    }
}

static void test_transpose(const Kernels *kernels) {
    int rows = kernels->lanes, columns = 2 * kernels->lanes, wrong = 0;
    kernels->transpose(b, B_STRIDE, rows, columns, c, C_STRIDE);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            wrong += c[j * C_STRIDE + i] != b[i * B_STRIDE + j];
    CHECK_THAT(wrong == 0, "%s: %d misplaced", kernels->name, wrong);
}

static double exact_activation(Activation activation, double x, double *slope) {
    double below = erfc(-x / sqrt(2)) / 2, share = 1 / (1 + exp(-x));
    switch (activation) {
    case ACTIVATION_NONE: break;
    case ACTIVATION_RELU: *slope = x > 0; return fmax(x, 0);
    case ACTIVATION_TANH: *slope = 1 - tanh(x) * tanh(x); return tanh(x);
    case ACTIVATION_GELU: *slope = below + x * exp(-x * x / 2) / sqrt(2 * M_PI); return x * below;
    case ACTIVATION_SILU: *slope = share * (1 + x * (1 - share)); return x * share;
    case ACTIVATION_SIGMOID: *slope = share * (1 - share); return share;
    }
    *slope = 1;
    return x;
}

static void test_activation(const Kernels *kernels, Activation activation) {
    enum { COUNT = 4096, SPECIAL = 5 };
    static float in[COUNT] = {NAN, 0, 1e-20f, 1e10f, -1e10f}, out[COUNT], slopes[COUNT],
                 work[COUNT];
    for (int i = SPECIAL; i < COUNT; i++)
        in[i] = (i % 2 ? 1.f : -1.f) * expf(-12 + 16.f * (float)i / COUNT);
    TailPass tail = {.activation = activation,
                     .kernel = 1,
                     .stride = 1,
                     .in_height = 1,
                     .in_width = 1,
                     .out_height = 1,
                     .out_width = 1,
                     .channels = COUNT,
                     .pixel = COUNT,
                     .factor = 1};
    kernels->tail_forward(
        &tail, &(TailImage){.in.data = in, .out = out, .slopes = slopes, .activated = work});
    CHECK(isnan(out[0]));
    int wrong = 0;
    for (int i = 1; i < COUNT; i++) {
        double x = in[i], slope, y = exact_activation(activation, x, &slope);
        double scale = activation == ACTIVATION_GELU ? fabs(x) : fmax(fabs(y), 1e-20);
        wrong += !(fabs(out[i] - y) <= 4 * FLT_EPSILON * scale);
        wrong += !(fabs(slopes[i] - slope) <= 4 * FLT_EPSILON);
    }
    CHECK_THAT(wrong == 0, "%s: activation %d is off %d times", kernels->name, activation, wrong);
}

static void test_pool_keeps_nan(const Kernels *kernels) {
    TailPass tail = {ACTIVATION_RELU,       POOLING_MAX,        .kernel = 2,     .stride = 2,
                     .in_height = 2,        .in_width = 2,      .out_height = 1, .out_width = 1,
                     .channels = MAX_LANES, .pixel = MAX_LANES, .factor = 1};
    float in[4][MAX_LANES] = {{0}}, out[MAX_LANES];
    int8_t winners[MAX_LANES];
    for (int place = 0; place < 4; place++)
        in[place][place] = NAN;
    in[1][4] = in[3][4] = 2;
    kernels->tail_forward(
        &tail,
        &(TailImage){.in.data = in[0], .in.row = 2 * MAX_LANES, .out = out, .winners = winners});
    CHECK(isnan(out[0]) && isnan(out[1]) && isnan(out[2]) && isnan(out[3]));
    CHECK(out[4] == 2 && winners[4] == 1); // a tie goes to the first
    CHECK(out[5] == 0 && winners[5] == -1);
}

// One pixel of ink at each place of a blank picture must reach every window that sees it.
static void test_blank_margins(const Kernels *kernels) {
    enum { SIDE = 22, WINDOWS = 10, TAPS = 9 };
    static float picture[SIDE * SIDE], out[WINDOWS * WINDOWS * MAX_LANES];
    static int8_t winners[COUNT_OF(out)];
    float weights[TAPS * MAX_LANES], bias[MAX_LANES];
    int taps[TAPS], wrong = 0;
    for (int i = 0; i < COUNT_OF(weights); i++) {
        taps[i % TAPS] = i % TAPS / 3 * SIDE + i % 3;
        weights[i] = 1, bias[i % MAX_LANES] = 0.5f;
    }
    PooledConv conv = {picture, SIDE, 1, taps, TAPS, 4, 4, SIDE, .weights = weights};
    TailPass tail = {ACTIVATION_RELU,
                     POOLING_MAX,
                     .kernel = 2,
                     .stride = 2,
                     .in_height = 2 * WINDOWS,
                     .in_width = 2 * WINDOWS,
                     .out_height = WINDOWS,
                     .out_width = WINDOWS,
                     .channels = MAX_LANES,
                     .pixel = MAX_LANES,
                     .factor = 1};
    TailImage image = {
        .out = out, .out_row = WINDOWS * MAX_LANES, .bias = bias, .winners = winners};
    for (int ink = 0; ink < SIDE * SIDE; ink++) {
        picture[ink] = 2;
        memset(out, 0, sizeof out);
        kernels->pooled_forward(&conv, &tail, &image);
        picture[ink] = 0;
        for (int i = 0; i < COUNT_OF(out); i++) {
            int y = ink / SIDE - i / MAX_LANES / WINDOWS * 2;
            int x = ink % SIDE - i / MAX_LANES % WINDOWS * 2;
            wrong += out[i] != (y >= 0 && y < 4 && x >= 0 && x < 4 ? 2.5f : 0.5f);
        }
    }
    CHECK_THAT(wrong == 0, "%s: %d windows are wrong", kernels->name, wrong);
}

static void test_set(const Kernels *kernels) {
    test_dense_products(kernels);
    test_sparse_products(kernels);
    test_spread(kernels);
    test_plane_products(kernels);
    test_transpose(kernels);
    test_activation(kernels, ACTIVATION_TANH);
    test_activation(kernels, ACTIVATION_GELU);
    test_activation(kernels, ACTIVATION_SILU);
    test_activation(kernels, ACTIVATION_SIGMOID);
    test_pool_keeps_nan(kernels);
    test_blank_margins(kernels);
}

int main(int count, char **arguments) {
    fill(b, COUNT_OF(b), 1);
    fill(c_before, COUNT_OF(c_before), 1);
    for_each_kernel_set(count, arguments, test_set);
    return check_result();
}
