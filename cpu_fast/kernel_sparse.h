// The sparse product, C [rows, width] = A [rows, depth] B [depth, width] over lists of A's non-zero
// elements, and the making of those lists.
//
// The calling thread owns all of C. A strip of one row of C stays in registers while that row's
// list passes; each entry multiplies a strip of one row of B. So every multiplication needs a load.
#pragma once

#include "cpu_fast/kernel_products.h"

enum {
    STRIP_VECTORS = 12,
    LAYERS_AT_ONCE = 3,                        // if they are narrow
    LAYERED_VECTORS = REGISTERS == 32 ? 6 : 4, // in each of those
};

// Each entry's row of B is found a turn early, or its loads would queue up behind that arithmetic.
INLINE void multiply_strip(const Product *p, const Lists *lists, int column, Fetcher *fetcher,
                           int layers, int vectors) {
    const float *values = lists->values;
    const int *starts = lists->starts, *indices = lists->indices;
    uintptr_t b = (uintptr_t)(p->b + column), b_bytes = p->b_rows.stride * sizeof(float);
    ptrdiff_t entry = starts[0];
    OPAQUE(b);
    OPAQUE(b_bytes);
    uintptr_t next = b + indices[entry] * b_bytes;
    for (int row = 0; row < p->rows; row++) {
        fetch_floats(fetcher, fetcher->step);
        ptrdiff_t end = starts[row + 1];
        if (entry == end && p->accumulate) continue;
        float *c = p->c + axis_offset(p->c_rows, row) + column;
        Vector sums[LAYERS_AT_ONCE][STRIP_VECTORS];
        UNROLL for (int l = 0; l < layers; l++) {
            UNROLL for (int v = 0; v < vectors; v++) sums[l][v] = splat(0);
        }
        for (; entry < end; entry++) {
            const float *from = (const float *)next; // NOLINT(performance-no-int-to-ptr)
            next = b + indices[entry + 1] * b_bytes;
            OPAQUE(next);
            Vector factor = splat(values[entry]);
            UNROLL for (int l = 0; l < layers; l++, from += p->b_layer) {
                UNROLL for (int v = 0; v < vectors; v++) {
                    sums[l][v] = multiply_add(factor, load(from + v * LANES), sums[l][v]);
                }
            }
        }
        UNROLL for (int l = 0; l < layers; l++, c += p->c_layer) {
            if (p->accumulate) {
                UNROLL for (int v = 0; v < vectors; v++) sums[l][v] += load(c + v * LANES);
            }
            UNROLL for (int v = 0; v < vectors; v++) store(c + v * LANES, sums[l][v]);
        }
    }
}

static void multiply_layers(const Product *given, const Lists *lists, int layers) {
    const Product copy = *given, *p = &copy; // which no store can alias
    Fetcher fetcher = fetcher_for(p, p->rows);
    int left = p->width / LANES;
    for (int strips = divide_up(left, STRIP_VECTORS); strips > 0; strips--) {
        int vectors = divide_up(left, strips), column = p->width - left * LANES;
        left -= vectors;
#define STRIP(n)                                                                                   \
    case n:                                                                                        \
        if ((n) <= LAYERED_VECTORS && layers > 1)                                                  \
            multiply_strip(p, lists, column, &fetcher, LAYERS_AT_ONCE, n);                         \
        else                                                                                       \
            multiply_strip(p, lists, column, &fetcher, 1, n);                                      \
        break
        switch (vectors) {
            STRIP(1);
            STRIP(2);
            STRIP(3);
            STRIP(4);
            STRIP(5);
            STRIP(6);
            STRIP(7);
            STRIP(8);
            STRIP(9);
            STRIP(10);
            STRIP(11);
            STRIP(12);
        }
#undef STRIP
    }
}

static void multiply_sparse(const Product *product, const Lists *lists) {
    Product p = *product;
    bool narrow = p.width <= LAYERED_VECTORS * LANES;
    for (int left = 1 + p.more_layers, layers; left > 0; left -= layers) {
        layers = narrow && left >= LAYERS_AT_ONCE ? LAYERS_AT_ONCE : 1;
        multiply_layers(&p, lists, layers);
        p.ahead_floats = 0;
        p.b += layers * p.b_layer;
        p.c += layers * p.c_layer;
    }
}

static int count_nonzero(const float *matrix, Axis rows, int row_count, int width) {
    Integers counts = {0};
    for (int row = 0; row < row_count; row++) {
        const float *from = matrix + axis_offset(rows, row);
        for (int column = 0; column < width; column += LANES)
            counts -= load(from + column) != 0;
    }
    int count = 0;
    for (int lane = 0; lane < LANES; lane++)
        count += counts[lane];
    return count;
}

INLINE void list_rows(const float *matrix, const int *labels, Axis rows, int row_count, int width,
                      Lists lists) {
    ptrdiff_t count = 0;
    for (int row = 0; row < row_count; row++) {
        lists.starts[row] = (int)count;
        Integers index = lane_numbers() * lists.index_step;
        for (ptrdiff_t at = axis_offset(rows, row), end = at + width; at < end; at += LANES) {
            if (labels) index = load_integers(labels + at);
            count +=
                compress(load(matrix + at), index, lists.values + count, lists.indices + count);
            index += LANES * lists.index_step;
        }
    }
    lists.starts[row_count] = (int)count;
}

static void list_nonzero(const float *matrix, const int *labels, Axis rows, int row_count,
                         int width, const Lists *lists) {
    if (labels)
        list_rows(matrix, labels, rows, row_count, width, *lists);
    else
        list_rows(matrix, NULL, rows, row_count, width, *lists);
}
