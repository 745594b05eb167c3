// The sparse product of a 3x3 convolution of stride 1, in which each listed value adds its filters
// to a patch:  to[y + i][x + j] += value[y][x][channel] * filters[i][channel][j]
//
// The calling thread owns all of `to`. It takes one kernel row and one slice of a pixel's floats at
// a time, whose filters stay in the first-level cache. Three pixels' sums are in registers. From
// one x to the next they move down by one, so only the first is stored.
#pragma once

#include "cpu_fast/vector.h"

INLINE void put_sums(const Vector *sums, float *to, bool accumulate, int vectors) {
    UNROLL for (int v = 0; v < vectors; v++, to += LANES) {
        store(to, accumulate ? sums[v] + load(to) : sums[v]);
    }
}

// One row of the pixels. `starts` are that row's.
INLINE void spread_row(const Spread *s, const Lists *lists, const int *starts, const float *filters,
                       float *to, bool accumulate, int vectors) {
    Vector sums[SPREAD_TAPS + 1][SPREAD_VECTORS] = {0}; // the last stays zero
    ptrdiff_t start = *starts, next = lists->indices[start];
    const float *ahead = s->upcoming->from;
    ptrdiff_t ahead_step = ahead < s->upcoming->end ? LINE_FLOATS : 0;
    s->upcoming->from += s->width * ahead_step;
    for (const int *last = starts + s->width; starts < last; to += s->pixel, ahead += ahead_step) {
        __builtin_prefetch(ahead, 0, 2);
        ptrdiff_t end = *++starts;
        const float *values = lists->values + end;
        const int *indices = lists->indices + end;
        OPAQUE(values);
        OPAQUE(indices);
        for (ptrdiff_t entry = start - end; entry != 0; entry++) {
            const float *from = filters + next;
            OPAQUE(from);
            next = indices[entry + 1];
            Vector factor = splat(values[entry]);
            UNROLL for (int tap = 0; tap < SPREAD_TAPS; tap++) {
                UNROLL for (int v = 0; v < vectors; v++, from += LANES) {
                    sums[tap][v] = multiply_add(factor, load(from), sums[tap][v]);
                }
            }
        }
        start = end;
        put_sums(sums[0], to, accumulate, vectors);
        UNROLL for (int tap = 0; tap < SPREAD_TAPS; tap++) {
            UNROLL for (int v = 0; v < vectors; v++) sums[tap][v] = sums[tap + 1][v];
        }
    }
    put_sums(sums[0], to, accumulate, vectors);
    put_sums(sums[1], to + s->pixel, accumulate, vectors);
}

INLINE void spread_slice(const Spread *s, const Lists *lists, int column, int vectors) {
    _Alignas(64) float packed[SPARSE_CACHED_FLOATS];
    for (int i = 0; i < SPREAD_TAPS; i++) {
        const float *filters = s->filters + i * s->filter_layer + column;
        if (vectors * LANES < s->pixel) {
            for (int channel = 0; channel < s->depth; channel++) {
                float *to = packed + channel * lists->index_step;
                UNROLL for (int tap = 0; tap < SPREAD_TAPS; tap++, filters += s->pixel) {
                    UNROLL for (int v = 0; v < vectors; v++, to += LANES) {
                        store(to, load(filters + v * LANES));
                    }
                }
            }
            filters = packed;
        }
        int first = max_int(s->first_row - i, 0), end = min_int(s->end_row - i, s->height);
        for (int image = 0; image < s->images; image++)
            for (int y = first; y < end; y++) {
                const int *starts = lists->starts + (image * s->height + y) * s->width;
                float *to = s->to + image * s->image + (y + i) * s->row + column;
                if (!s->accumulate && (i == 0 || y == s->height - 1)) // the first to reach that row
                    spread_row(s, lists, starts, filters, to, false, vectors);
                else if (starts[0] < starts[s->width])
                    spread_row(s, lists, starts, filters, to, true, vectors);
            }
    }
}

static void spread(const Spread *given, const Lists *given_lists) {
    const Spread s = *given; // copies, which no store can alias
    const Lists lists = *given_lists;
    for (int left = s.pixel / LANES, vectors; left > 0; left -= vectors) {
        int column = s.pixel - left * LANES;
        vectors = spread_vectors(left);
        if (vectors == 4)
            spread_slice(&s, &lists, column, 4);
        else if (vectors == 3)
            spread_slice(&s, &lists, column, 3);
        else
            spread_slice(&s, &lists, column, 2);
    }
}
