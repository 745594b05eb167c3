// Convolutions with a 2x2 max-pool behind them. gather_windows prepares the sparse products for any
// of those. One of the picture has so few taps that its results would take longer to store and load
// than to make, so here they never leave the registers:
//
//   forward    pooled[window][output] = max over its 4 places of sum of patch[tap] W[tap][output]
//   backward   dW[tap][output] += sum over windows of the winner's patch[tap] * gradient[output]
//
// The calling thread owns one image, and takes two vectors of outputs at a time.
#pragma once

#include "cpu_fast/kernel_tail.h"

enum { POOLED_VECTORS = 2, TAPS_AT_ONCE = REGISTERS == 32 ? 9 : 3 };

// Of a place in a window, from the window's first patch.
INLINE ptrdiff_t place_offset(const PooledConv *conv, int place) {
    return place / 2 * conv->down + place % 2 * conv->across;
}

INLINE const float *window_patch(const PooledConv *conv, int y, int x) {
    return conv->picture + 2 * (y * conv->down + x * conv->across);
}

INLINE void pooled_window(const PooledConv *conv, const TailPass *t, const TailImage *image, int y,
                          int x, int first, int vectors) {
    Vector sums[POOLED_VECTORS][PLACES] = {0};
    const float *patches[PLACES], *weights = conv->weights + first;
    UNROLL for (int place = 0; place < PLACES; place++) {
        patches[place] = window_patch(conv, y, x) + place_offset(conv, place);
        OPAQUE(patches[place]);
    }
    const int *tap = conv->taps, *end = tap + conv->tap_count;
    do {
        UNROLL for (int place = 0; place < PLACES; place++) {
            Vector input = splat(patches[place][*tap]);
            UNROLL for (int v = 0; v < vectors; v++) {
                sums[v][place] = multiply_add(input, load(weights + v * LANES), sums[v][place]);
            }
        }
        weights += t->pixel;
    } while (++tap < end);
    UNROLL for (int v = 0; v < vectors; v++) {
        Pooled pooled = pool_start(sums[v][0]);
        UNROLL for (int place = 1; place < PLACES; place++)
            pool_take(&pooled, sums[v][place], place);
        finish_output(t, image, POOLING_MAX, pooled, PLACES, y, x, first + v * LANES);
    }
}

// In a row of windows, those before and after these see only zeros, as in a digit's margins.
INLINE Range inked_windows(const PooledConv *conv, int y, int windows) {
    int step = 2 * (int)conv->across, floats = (windows - 1) * step + conv->window_floats;
    if (floats < LANES) return (Range){0, windows};
    int left = floats, right = 0;
    for (int next = 0; next < floats; next += LANES) {
        int column = min_int(next, floats - LANES), inked[LANES];
        Integers any = {0};
        for (int i = 0; i < conv->window_rows; i++)
            any |= (Integers)load(window_patch(conv, y, 0) + i * conv->row + column);
        float unused[LANES];
        int count = compress((Vector)any, column + lane_numbers(), unused, inked);
        if (count > 0) left = min_int(left, inked[0]), right = inked[count - 1] + 1;
    }
    if (right == 0) return (Range){0};
    int first = divide_up(max_int(left + 1 - conv->window_floats, 0), step);
    return (Range){first, min_int(divide_up(right, step), windows) - first};
}

INLINE void blank_windows(const TailPass *t, const TailImage *image, int y, int first, int end) {
    for (int x = first; x < end; x++)
        for (ptrdiff_t c = 0; c < t->pixel; c += LANES)
            finish_output(t, image, POOLING_MAX, pool_start(splat(0)), PLACES, y, x, c);
}

static void pooled_forward(const PooledConv *given, const TailPass *tail, const TailImage *found) {
    const PooledConv conv = *given; // copies, which no store can alias
    TailPass t = *tail;
    const TailImage image = *found;
    t.kernel = 2; // as a constant
    if (image.drops) draw_dropout(tail, found);
    for (int y = 0; y < t.out_height; y++) {
        Range inked = inked_windows(&conv, y, t.out_width);
        int first = 0, end = inked.first + inked.count;
        blank_windows(&t, &image, y, 0, inked.first);
        for (; first + POOLED_VECTORS * LANES <= t.pixel; first += POOLED_VECTORS * LANES)
            for (int x = inked.first; x < end; x++)
                pooled_window(&conv, &t, &image, y, x, first, POOLED_VECTORS);
        for (int x = inked.first; first < t.pixel && x < end; x++)
            pooled_window(&conv, &t, &image, y, x, first, 1);
        blank_windows(&t, &image, y, end, t.out_width);
    }
}

// As behind a ReLU on a blank part of the picture.
INLINE bool none_passed(const int8_t *winners, int count) {
    uint32_t all = UINT32_MAX;
    UNROLL for (int i = 0; i < count; i += sizeof all) {
        uint32_t four;
        memcpy(&four, winners + i, sizeof four);
        all &= four;
    }
    return all == UINT32_MAX;
}

// Each lane picks its winner's input from the four. Taps past the last repeat it, and are dropped.
INLINE void pooled_taps(const PooledConv *conv, const TailPass *t, const TailImage *image,
                        int first_tap, int first, int vectors) {
    Vector sums[TAPS_AT_ONCE][POOLED_VECTORS] = {0}, totals[POOLED_VECTORS] = {0};
    ptrdiff_t taps[TAPS_AT_ONCE];
    UNROLL for (int i = 0; i < TAPS_AT_ONCE; i++) {
        taps[i] = conv->taps[min_int(first_tap + i, conv->tap_count - 1)];
    }
    for (int y = 0; y < t->out_height; y++)
        for (int x = 0; x < t->out_width; x++) {
            const float *from = image->out_gradient + y * image->out_row + x * t->pixel + first;
            const int8_t *winners = image->winners + (y * t->out_width + x) * t->pixel + first;
            if (none_passed(winners, vectors * LANES)) continue;
            Vector gradient[POOLED_VECTORS];
            Integers right[POOLED_VECTORS], lower[POOLED_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++) {
                Integers winner = load_bytes(winners + v * LANES);
                gradient[v] = keep_where(winner >= 0, load(from + v * LANES));
                totals[v] += gradient[v];
                right[v] = (winner & 1) != 0;
                lower[v] = winner >= 2;
            }
            const float *patches[PLACES];
            UNROLL for (int place = 0; place < PLACES; place++) {
                patches[place] = window_patch(conv, y, x) + place_offset(conv, place);
                OPAQUE(patches[place]);
            }
            UNROLL for (int i = 0; i < TAPS_AT_ONCE; i++) {
                Vector in[PLACES];
                UNROLL for (int place = 0; place < PLACES; place++) {
                    in[place] = splat(patches[place][taps[i]]);
                }
                UNROLL for (int v = 0; v < vectors; v++) {
                    Vector input = choose(lower[v], choose(right[v], in[3], in[2]),
                                          choose(right[v], in[1], in[0]));
                    sums[i][v] = multiply_add(input, gradient[v], sums[i][v]);
                }
            }
        }
    Vector gain = splat(t->factor * t->keep_scale);
    UNROLL for (int v = 0; v < vectors; v++, first += LANES) {
        if (conv->bias_gradient && first_tap == 0) {
            float *to = conv->bias_gradient + first;
            store(to, multiply_add(totals[v], gain, load(to)));
        }
        UNROLL for (int i = 0; i < TAPS_AT_ONCE; i++) {
            if (!conv->weight_gradient || first_tap + i >= conv->tap_count) continue;
            float *to = conv->weight_gradient + (first_tap + i) * t->pixel + first;
            store(to, multiply_add(sums[i][v], gain, load(to)));
        }
    }
}

static void pooled_backward(const PooledConv *conv, const TailPass *tail, const TailImage *image) {
    int tap_count = conv->weight_gradient ? conv->tap_count : 1;
    for (int tap = 0; tap < tap_count; tap += TAPS_AT_ONCE) {
        int first = 0;
        for (; first + POOLED_VECTORS * LANES <= tail->pixel; first += POOLED_VECTORS * LANES)
            pooled_taps(conv, tail, image, tap, first, POOLED_VECTORS);
        if (first < tail->pixel) pooled_taps(conv, tail, image, tap, first, 1);
    }
}

static void gather_windows(const TailPass *t, const TailImage *image, const WindowGradient *given,
                           int first) {
    const WindowGradient to = *given;
    const int8_t *winners = image->winners;
    ptrdiff_t window = first, pixel = t->pixel;
    Vector gain = splat(t->factor * t->keep_scale);
    for (int y = 0; y < t->out_height; y++)
        for (int x = 0; x < t->out_width; x++, window++, winners += pixel) {
            const float *from = image->out_gradient + y * image->out_row + x * pixel;
            float *values = to.values + window * pixel;
            for (ptrdiff_t c = 0; c < pixel; c += LANES) {
                Integers winner = load_bytes(winners + c);
                Integers moved = (-(winner & 1) & to.across) + ((winner >= 2) & to.down);
                store(values + c, keep_where(winner >= 0, load(from + c) * gain));
                store_integers(to.winning_patches + window * pixel + c, to.patches[window] + moved);
            }
        }
}

static void list_winners(const float *values, const int *winning_patches, const int *window_rows,
                         const int *patches, int pixels, int width, const Lists *given) {
    const Lists lists = *given;
    ptrdiff_t count = 0;
    for (int pixel = 0; pixel < pixels; pixel++) {
        lists.starts[pixel] = (int)count;
        Integers patch = splat_integer(patches[pixel]), index = lane_numbers() * lists.index_step;
        for (ptrdiff_t at = window_rows[pixel], end = at + width; at < end; at += LANES) {
            Vector won =
                keep_where(load_integers(winning_patches + at) == patch, load(values + at));
            count += compress(won, index, lists.values + count, lists.indices + count);
            index += LANES * lists.index_step;
        }
    }
    lists.starts[pixels] = (int)count;
}
