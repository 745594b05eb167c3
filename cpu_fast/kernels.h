// The inner loops, as a table for each instruction set. kernel_set.c is their one source.
// Every `width` and `depth` counts floats, and a width is a multiple of the set's `lanes`.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "cpu_fast/shards.h"
#include "model/activation.h"
#include "model/update.h"

enum { MAX_LANES = 16, LINE_FLOATS = 16 };

// Where the rows (or columns) of a matrix lie: evenly spaced, or wherever a table says. Tables
// let a product read a convolution's patches straight from the image.
typedef struct {
    ptrdiff_t stride;
    const int *offsets;
} Axis;

static inline ptrdiff_t axis_offset(Axis axis, int index) {
    return axis.offsets ? axis.offsets[index] : index * axis.stride;
}

// The non-zero elements of a matrix, row by row. Row i has the entries from starts[i] to
// starts[i + 1]. `values` and `indices` need room for MAX_LANES entries past the last.
typedef struct {
    int *starts, *indices;
    float *values;
    int index_step; // from one column's index to the next's
} Lists;

// C [rows, width] = A [rows, depth] B [depth, width], or += if `accumulate`, and then C's rows
// may overlap. The order of a sum depends on `depth` alone.
typedef struct {
    int rows, depth, width;
    const float *a;
    Axis a_rows, a_columns;
    const float *b;
    Axis b_rows;
    float *c;
    Axis c_rows;
    bool accumulate;
    const float *ahead; // what the caller needs next, to fetch into the cache meanwhile
    int ahead_floats;

    // A sparse product's A can multiply further B, so far apart, into as many C.
    int more_layers;
    ptrdiff_t b_layer, c_layer;
} Product;

// Memory that will be needed soon. A kernel takes off the front what it fetches into the cache, and
// moves on when that is empty. A list of these ends with a NULL `end`.
typedef struct {
    const float *from, *end;
} Upcoming;

// So much of a sparse product's B stays in the first-level cache, while its lists and C pass.
enum { SPARSE_CACHED_FLOATS = 6144 };

// The listed channels of [images][height][width] pixels add their filters to 3x3 patches in `to`.
// A pixel there has two vectors or more, and `depth` is at most spread_depth.
enum { SPREAD_TAPS = 3, SPREAD_VECTORS = 4 };
typedef struct {
    int images, height, width, depth;
    const float *filters; // [3][depth][3][pixel], with the kernel rows `filter_layer` apart
    float *to;            // the first pixel's patch
    ptrdiff_t filter_layer, image, row;
    int pixel;
    int first_row, end_row; // of `to`; the others are left as they are
    bool accumulate;
    Upcoming *upcoming; // one stretch to fetch meanwhile
} Spread;

// The first of equal slices.
static inline int spread_vectors(int vectors) {
    return divide_up(vectors, divide_up(vectors, SPREAD_VECTORS));
}

// What its lists must have: the floats of one channel's filters in a slice and a kernel row.
static inline int spread_index_step(int pixel, int lanes) {
    return SPREAD_TAPS * spread_vectors(pixel / lanes) * lanes;
}

static inline int spread_depth(int pixel, int lanes) {
    return SPARSE_CACHED_FLOATS / spread_index_step(pixel, lanes) / lanes * lanes;
}

// Winograd's method turns squares of pixels, or of a filter's taps, into 16 or 36 planes that
// have a row for each square.
typedef struct {
    float *data;
    Axis corners;
    int count;
    ptrdiff_t row, column;
} Squares;

// A plane is a matrix in blocks of `lanes` columns: [block][row][lanes].
typedef struct {
    float *data;
    ptrdiff_t plane, block;
} Planes;

// In every plane, C [rows, width] = A [rows, depth] B [depth, width]. Rows are done up to the next
// multiple of PLANE_ROWS, so there must be room for that many.
enum { PLANE_ROWS = 8 };
typedef struct {
    int planes, rows, depth, width;
    Planes a, b, c;
    const Range *needed; // by plane: the only rows to do, from a multiple of PLANE_ROWS on; or NULL
    bool transposes_a;   // it is stored as [depth, rows], and then every row is done
    bool accumulate;
    Upcoming *upcoming; // to fetch meanwhile, or NULL if it is the planes themselves that need that
} PlaneProduct;

// An adjoint carries a gradient the opposite way. The input's and the filter's add to the squares.
typedef enum {
    TRANSFORM_INPUT,  // to planes
    TRANSFORM_FILTER, // to planes
    TRANSFORM_OUTPUT, // from planes
    TRANSFORM_INPUT_ADJOINT,
    TRANSFORM_FILTER_ADJOINT,
    TRANSFORM_OUTPUT_ADJOINT,
} Transform;

typedef enum { POOLING_NONE, POOLING_MAX, POOLING_AVERAGE } Pooling;

// A stage's tail, in two halves. The first goes value by value: batchnorm's scaling, the bias, a
// sum and the activation. The second has the pool, dropout and a constant factor.
typedef struct {
    Activation activation;
    Pooling pooling;
    int kernel, stride, pad_top, pad_left; // 1, 1, 0, 0 without a pool
    int in_height, in_width, out_height, out_width;
    int channels, pixel; // floats in a pixel: as the network counts them, and padded
    bool has_dropout;
    uint32_t drop_threshold;
    float keep_scale, factor;
} TailPass;

static inline bool tail_has_second_half(const TailPass *tail) {
    return tail->pooling != POOLING_NONE || tail->has_dropout || tail->factor != 1;
}

// A ReLU that can be applied after the pool, so that its slope shows in the output.
static inline bool tail_rectifies(const TailPass *tail) {
    return tail->activation == ACTIVATION_RELU && tail->pooling != POOLING_AVERAGE;
}

static inline bool tail_keeps_slopes(const TailPass *tail) {
    return tail->activation != ACTIVATION_NONE && !tail_rectifies(tail);
}

// A max-pool's winners are bytes if they fit, and else int32_t.
static inline bool tail_has_wide_winners(const TailPass *tail) {
    return tail->kernel > 11;
}

// Behind batchnorm, each value is taken as (value - center) * scale.
typedef struct {
    float *data;
    int row;
    const float *center, *scale; // [pixel], or NULL
} TailInput;

// One image's way through a tail. The backward pass writes the gradient to `in`.
typedef struct {
    TailInput in;
    float *out;
    const float *out_gradient, *addend; // NULL without a sum
    int out_row, addend_row;
    const float *bias; // [pixel], or NULL
    bool drops;
    uint64_t dropout_key;
    int8_t *winners;  // [out_height][out_width][pixel]: row * kernel + column, or -1 for none
    float *slopes;    // [in_height][in_width][pixel]
    float *activated; // scratch between the halves, of that size too
    uint32_t *draws;  // scratch, 16 bits for each output and MAX_LANES more
} TailImage;

// A convolution of one picture, whose tail has whole 2x2 windows of a max-pool and keeps no slopes.
typedef struct {
    const float *picture;
    ptrdiff_t down, across; // from one result's patch to the next
    const int *taps;        // within a patch
    int tap_count;
    int window_rows, window_floats, row; // what a window's four patches cover, and a row's length
    const float *weights;                // [tap_count][pixel]
    float *weight_gradient, *bias_gradient; // to add to, or NULL
} PooledConv;

// The gradient behind a 2x2 max-pool, as matrices with a row for each window. That is a quarter of
// the size that it has once it is spread over the windows' places.
enum { PLACES = 4 };
typedef struct {
    const int *patches;   // by window: the offset of its first place's patch
    int down, across;     // from there to the other places'
    float *values;        // [windows][pixel]
    int *winning_patches; // [windows][pixel]
} WindowGradient;

// The last of batchnorm's backward pass over [rows, width], with a constant for each column:
// out = out * keep + (x - center) * scale + shift.
typedef struct {
    const float *center, *scale, *shift, *keep;
} Affine;

typedef struct {
    const char *name;
    int lanes;

    void (*multiply)(const Product *product);
    // A comes from `lists`, whose indices count b_rows.stride.
    void (*multiply_sparse)(const Product *product, const Lists *lists);
    void (*spread)(const Spread *spread, const Lists *lists);
    int (*count_nonzero)(const float *matrix, Axis rows, int row_count, int width);
    // An entry's index tells its column, unless there are `labels`, laid out as the matrix is.
    void (*list_nonzero)(const float *matrix, const int *labels, Axis rows, int row_count,
                         int width, const Lists *lists);
    // Both sizes are multiples of `lanes`.
    void (*transpose)(const float *from, ptrdiff_t from_stride, int rows, int columns, float *to,
                      ptrdiff_t to_stride);

    // `tile` is the side of a tile of outputs: 2 or 4.
    void (*winograd)(Transform transform, int tile, const Squares *squares, const Planes *planes,
                     int width);
    void (*multiply_planes)(const PlaneProduct *product);

    void (*tail_forward)(const TailPass *tail, const TailImage *image);
    void (*tail_backward)(const TailPass *tail, const TailImage *image);
    void (*pooled_forward)(const PooledConv *conv, const TailPass *tail, const TailImage *image);
    void (*pooled_backward)(const PooledConv *conv, const TailPass *tail, const TailImage *image);
    // Adds one image's windows to `to`, from that one on.
    void (*gather_windows)(const TailPass *tail, const TailImage *image, const WindowGradient *to,
                           int first);
    // Lists `width` columns by pixel. A pixel has those of its window's row that its patch won.
    void (*list_winners)(const float *values, const int *winning_patches, const int *window_rows,
                         const int *patches, int pixels, int width, const Lists *lists);

    // sums[column] += the column's sum.
    void (*add_rows)(const float *matrix, ptrdiff_t stride, int rows, int width, float *sums);
    // With d = x - center, over [rows, width]: first = sum of y, second = sum of y d. A NULL y
    // stands for d.
    void (*moments)(const float *x, const float *y, const float *center, int rows, int width,
                    float *first, float *second);
    void (*affine)(const float *x, const Affine *affine, int rows, int width, float *out);

    // Returns whether every new weight is finite.
    bool (*update)(const Optimizer *optimizer, const GroupRate *rate, int count,
                   const float *gradient, float *weights, float *u, float *v);
} Kernels;
