// The products of Winograd's planes: C [rows, width] = A [rows, depth] B [depth, width] in each.
//
// The calling thread owns all of C. A tile of C, PLANE_TILE_ROWS by up to three vectors, stays in
// registers while the depth passes. A strip of B stays in the first-level cache while the tiles
// pass. As every matrix is stored in blocks of LANES columns, a tile's rows of A lie a constant
// distance apart, whether A is transposed or not.
#pragma once

#include "cpu_fast/vector.h"

enum {
    PLANE_TILE_ROWS = LANES == 16 ? PLANE_ROWS : PLANE_ROWS / 2,
    TALL_TILE_ROWS = 6, // where a tile of two vectors would have too few sums to hide their latency
    PLANE_TILE_VECTORS = 3,
    PLANE_DEPTH_BLOCK = 128,
};

// Each step of the depth fetches a line from `ahead` into the cache.
INLINE void multiply_plane_tile(const PlaneProduct *p, const float *a, const float *b, float *c,
                                int depth, bool accumulate, const float *ahead, int ahead_step,
                                bool transposes_a, int rows, int vectors) {
    Vector sums[PLANE_ROWS][PLANE_TILE_VECTORS];
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    do { // over the blocks of A
        int steps = transposes_a ? depth : min_int(depth, LANES);
        const float *column = a, *b_end = b + steps * LANES;
        do {
            Vector row[PLANE_TILE_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++) row[v] = load(b + v * p->b.block);
            UNROLL for (int r = 0; r < rows; r++) {
                Vector factor = splat(column[transposes_a ? r : r * LANES]);
                UNROLL for (int v = 0; v < vectors; v++) {
                    sums[r][v] = multiply_add(factor, row[v], sums[r][v]);
                }
            }
            __builtin_prefetch(ahead, 0, 2);
            ahead += ahead_step;
            column += transposes_a ? LANES : 1;
            b += LANES;
        } while (b < b_end);
        a += p->a.block;
        depth -= steps;
    } while (depth > 0);
    UNROLL for (int v = 0; v < vectors; v++, c += p->c.block) {
        if (accumulate) {
            UNROLL for (int r = 0; r < rows; r++) sums[r][v] += load(c + r * LANES);
        }
        UNROLL for (int r = 0; r < rows; r++) store(c + r * LANES, sums[r][v]);
    }
}

INLINE void multiply_plane_strip(const PlaneProduct *p, const float *a, const float *b, float *c,
                                 int rows, Upcoming *next, bool transposes_a, int vectors) {
    bool wants_tall = !transposes_a && vectors == 2 && TALL_TILE_ROWS > PLANE_TILE_ROWS;
    unsigned tall_rows = wants_tall ? rows - rows % (2 * TALL_TILE_ROWS) : 0;
    for (int first = 0; first < p->depth; first += PLANE_DEPTH_BLOCK) {
        int depth = min_int(PLANE_DEPTH_BLOCK, p->depth - first);
        for (unsigned row = 0; row < (unsigned)rows;) {
            ptrdiff_t in_a = transposes_a ? row / LANES * p->a.block + first * LANES + row % LANES
                                          : first / LANES * p->a.block + row * LANES;
            while (next->from >= next->end && next[1].end)
                next++;
            int step = next->from < next->end ? LINE_FLOATS : 0;
            bool adds = p->accumulate || first > 0;
            if (row < tall_rows) {
                multiply_plane_tile(p, a + in_a, b + first * LANES, c + row * LANES, depth, adds,
                                    next->from, step, transposes_a, TALL_TILE_ROWS, vectors);
                row += TALL_TILE_ROWS;
            } else {
                multiply_plane_tile(p, a + in_a, b + first * LANES, c + row * LANES, depth, adds,
                                    next->from, step, transposes_a, PLANE_TILE_ROWS, vectors);
                row += PLANE_TILE_ROWS;
            }
            next->from += depth * step;
        }
    }
}

// Four vectors go as two and two, since a strip of one has a load for every multiplication.
INLINE int strip_vectors(int left) {
    return left == 4 ? 2 : min_int(left, PLANE_TILE_VECTORS);
}

INLINE Upcoming strip_at(const PlaneProduct *p, const float *b, int left) {
    return (Upcoming){b, b + strip_vectors(left) * p->b.block};
}

INLINE void multiply_each_plane(const PlaneProduct *p, bool transposes_a) {
    int blocks = p->width / LANES;
    ptrdiff_t a_floats = divide_up(transposes_a ? p->rows : p->depth, LANES) * p->a.block;
    for (int plane = 0; plane < p->planes; plane++) {
        const float *a = p->a.data + plane * p->a.plane, *b = p->b.data + plane * p->b.plane;
        float *c = p->c.data + plane * p->c.plane;
        bool is_last = plane + 1 == p->planes;
        Upcoming own[3] = {{b, b}, {a, a}}; // the next strip of B, and the next plane's A
        if (!is_last) own[1] = (Upcoming){a + p->a.plane, a + p->a.plane + a_floats};
        Range rows = p->needed && !transposes_a ? p->needed[plane] : (Range){0, p->rows};
        a += rows.first * LANES, c += rows.first * LANES;
        for (int left = blocks; left > 0;) {
            int vectors = strip_vectors(left);
            left -= vectors;
            if (left > 0)
                own[0] = strip_at(p, b + vectors * p->b.block, left);
            else if (!is_last)
                own[0] = strip_at(p, p->b.data + (plane + 1) * p->b.plane, blocks);
            Upcoming *next = p->upcoming ? p->upcoming : own;
            if (vectors == 3)
                multiply_plane_strip(p, a, b, c, rows.count, next, transposes_a, 3);
            else if (vectors == 2)
                multiply_plane_strip(p, a, b, c, rows.count, next, transposes_a, 2);
            else
                multiply_plane_strip(p, a, b, c, rows.count, next, transposes_a, 1);
            b += vectors * p->b.block;
            c += vectors * p->c.block;
        }
    }
}

static void multiply_planes(const PlaneProduct *given) {
    const PlaneProduct product = *given; // which no store can alias
    if (product.transposes_a)
        multiply_each_plane(&product, true);
    else
        multiply_each_plane(&product, false);
}
