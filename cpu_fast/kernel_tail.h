// A stage's tail over one image, forward and backward. Its two halves are
//
//   z = activation((in - center) * scale + bias + addend)     [in_height, in_width, pixel]
//   out = factor * dropout(pool(z))                           [out_height, out_width, pixel]
//
// A bias and a ReLU alone are left to the second half, where a pool has made the values fewer. The
// calling thread owns the image, and takes a vector of channels at a time.
#pragma once

#include "base/random.h"
#include "cpu_fast/kernel_activations.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a draw is read as half of a word");

// The same draws as dropout_keeps.
static void draw_dropout(const TailPass *t, const TailImage *image) {
    uint32_t *restrict draws = image->draws;
    uint64_t key = image->dropout_key;
    uint32_t words = ((uint32_t)(t->out_height * t->out_width * t->channels) + 1) / 2;
    for (uint32_t i = 0; i < words; i++)
        draws[i] = random_word(key, i);
}

INLINE Integers kept(const TailPass *t, const TailImage *image, ptrdiff_t element) {
    return load_halves((const char *)image->draws + 2 * element) > (int32_t)t->drop_threshold - 1;
}

INLINE Integers load_winners(const TailPass *t, const TailImage *image, ptrdiff_t at) {
    if (tail_has_wide_winners(t)) return load_integers((const int32_t *)image->winners + at);
    return load_bytes(image->winners + at);
}

INLINE void store_winners(const TailPass *t, const TailImage *image, ptrdiff_t at,
                          Integers winners) {
    if (tail_has_wide_winners(t))
        store_integers((int32_t *)image->winners + at, winners);
    else
        store_bytes(image->winners + at, winners);
}

// The part of a pool's window that lies inside the input.
typedef struct {
    float *corner;
    int rows, columns, kernel;
} PoolWindow;

INLINE PoolWindow window_at(const TailPass *t, const TailImage *image, int y, int x) {
    int top = y * t->stride - t->pad_top, left = x * t->stride - t->pad_left;
    int bottom = min_int(top + t->kernel, t->in_height);
    int right = min_int(left + t->kernel, t->in_width);
    top = max_int(top, 0), left = max_int(left, 0);
    return (PoolWindow){image->in.data + top * image->in.row + left * t->pixel, bottom - top,
                        right - left, t->kernel};
}

// What has been seen of a window so far.
typedef struct {
    Vector most, total;
    Integers winner;
} Pooled;

INLINE Pooled pool_start(Vector value) {
    return (Pooled){value, value, splat_integer(0)};
}

// A tie goes to the first.
INLINE void pool_take(Pooled *pooled, Vector value, int place) {
    pooled->winner = (Integers)if_greater(value, pooled->most, (Vector)splat_integer(place),
                                          (Vector)pooled->winner);
    pooled->most = maximum(value, pooled->most);
    pooled->total += value;
}

// All that follows the pool, for the channels from c on.
INLINE void finish_output(const TailPass *t, const TailImage *image, Pooling pooling, Pooled pooled,
                          int places, int y, int x, ptrdiff_t c) {
    ptrdiff_t number = y * t->out_width + x;
    Vector value = pooled.most, total = pooled.total;
    // No comparison picks a NaN, but the sum holds it; all bits set is a NaN too.
    if (pooling == POOLING_MAX) value = (Vector)((Integers)value | (total != total)); // NOLINT
    if (pooling == POOLING_AVERAGE) value = total / (float)places;
    if (image->bias) value += load(image->bias + c);
    Integers passes = splat_integer(-1);
    if (tail_rectifies(t)) passes = ~(value <= 0);
    if (image->drops) passes &= kept(t, image, number * t->channels + c);
    value *= image->drops ? t->factor * t->keep_scale : t->factor;
    store(image->out + y * image->out_row + x * t->pixel + c, keep_where(passes, value));
    if (pooling == POOLING_MAX)
        store_winners(t, image, number * t->pixel + c, pooled.winner | ~passes);
}

INLINE void forward_pixel(const TailPass *t, const TailImage *image, Pooling pooling,
                          PoolWindow window, int y, int x) {
    for (ptrdiff_t c = 0; c < t->pixel; c += LANES) {
        const float *corner = window.corner + c;
        Pooled pooled = pool_start(load(corner));
        for (int i = 0; i < window.rows; i++)
            for (int j = i == 0; j < window.columns; j++)
                pool_take(&pooled, load(corner + i * image->in.row + j * t->pixel),
                          i * window.kernel + j);
        finish_output(t, image, pooling, pooled, window.rows * window.columns, y, x, c);
    }
}

INLINE void activate_image(Activation activation, const TailPass *t, const TailImage *image,
                           TailInput to) {
    const Integers lane = lane_numbers();
    const TailInput *in = &image->in;
    bool keeps_slopes = activation != ACTIVATION_NONE && tail_keeps_slopes(t);
    ptrdiff_t row_floats = t->in_width * t->pixel;
    for (ptrdiff_t y = 0; y < t->in_height; y++)
        for (ptrdiff_t at = 0, c = 0; at < row_floats; at += LANES) {
            Vector slope, value = load(in->data + y * in->row + at);
            if (in->center) value = (value - load(in->center + c)) * load(in->scale + c);
            if (image->bias) value += load(image->bias + c);
            if (image->addend) value += load(image->addend + y * image->addend_row + at);
            value = activate(activation, value, &slope);
            if (keeps_slopes) {
                store(image->slopes + y * row_floats + at, slope);
                value = keep_where(lane < t->channels - (int)c, value); // padding stays zero
            }
            store(to.data + y * to.row + at, value);
            c += LANES;
            if (c == t->pixel) c = 0;
        }
}

static void tail_forward(const TailPass *tail, const TailImage *given) {
    const TailPass t = *tail; // copies, which no store can alias
    TailImage image = *given;
    bool goes_on = tail_has_second_half(&t);
    if (!goes_on || tail_keeps_slopes(&t) || image.in.center || image.addend) {
        TailInput z = {image.out, .row = image.out_row};
        if (goes_on) z = (TailInput){image.activated, .row = t.in_width * t.pixel};
        WITH_ACTIVATION(t.activation, activate_image, &t, &image, z)
        if (!goes_on) return;
        image.in = z;
        image.bias = NULL;
    }
    if (image.drops) draw_dropout(tail, given);
    for (int y = 0; y < t.out_height; y++)
        for (int x = 0; x < t.out_width; x++) {
            if (t.pooling == POOLING_NONE) {
                PoolWindow pixel = {image.in.data + y * image.in.row + x * t.pixel, 1, 1, 1};
                forward_pixel(&t, &image, POOLING_NONE, pixel, y, x);
                continue;
            }
            PoolWindow window = window_at(&t, &image, y, x);
            if (t.pooling == POOLING_AVERAGE)
                forward_pixel(&t, &image, POOLING_AVERAGE, window, y, x);
            else if (t.kernel == 2 && window.rows == 2 && window.columns == 2)
                forward_pixel(&t, &image, POOLING_MAX, (PoolWindow){window.corner, 2, 2, 2}, y, x);
            else
                forward_pixel(&t, &image, POOLING_MAX, window, y, x);
        }
}

INLINE void backward_pixel(const TailPass *t, const TailImage *image, Pooling pooling,
                           PoolWindow window, bool add, int y, int x) {
    ptrdiff_t number = y * t->out_width + x, out = y * image->out_row + x * t->pixel;
    float scale = t->factor * t->keep_scale;
    if (pooling == POOLING_AVERAGE) scale /= (float)(window.rows * window.columns);
    for (ptrdiff_t c = 0; c < t->pixel; c += LANES) {
        Vector gradient = load(image->out_gradient + out + c) * scale;
        Integers winner = {0};
        if (pooling == POOLING_MAX)
            winner = load_winners(t, image, number * t->pixel + c);
        else if (tail_rectifies(t))
            gradient = keep_where(load(image->out + out + c) != 0, gradient);
        else if (image->drops)
            gradient = keep_where(kept(t, image, number * t->channels + c), gradient);
        for (int i = 0; i < window.rows; i++)
            for (int j = 0; j < window.columns; j++) {
                float *to = window.corner + c + i * image->in.row + j * t->pixel;
                Vector share = gradient;
                if (pooling == POOLING_MAX)
                    share = keep_where(winner == i * window.kernel + j, gradient);
                store(to, add ? load(to) + share : share);
            }
    }
}

// For a tail that has only the first half.
INLINE void backward_values(const TailPass *t, const TailImage *image) {
    ptrdiff_t row_floats = t->in_width * t->pixel;
    for (ptrdiff_t y = 0; y < t->in_height; y++)
        for (ptrdiff_t at = 0; at < row_floats; at += LANES) {
            ptrdiff_t out = y * image->out_row + at;
            Vector gradient = load(image->out_gradient + out);
            if (tail_rectifies(t)) gradient = keep_where(load(image->out + out) != 0, gradient);
            if (tail_keeps_slopes(t)) gradient *= load(image->slopes + y * row_floats + at);
            store(image->in.data + y * image->in.row + at, gradient);
        }
}

static void tail_backward(const TailPass *tail, const TailImage *given) {
    const TailPass t = *tail;
    const TailImage image = *given;
    if (!tail_has_second_half(&t)) {
        backward_values(&t, &image);
        return;
    }
    if (image.drops && t.pooling != POOLING_MAX && !tail_rectifies(&t)) draw_dropout(tail, given);
    // Unless every input lies in exactly one window, the windows add to zeros.
    bool add = t.kernel != t.stride || t.out_height * t.stride - t.pad_top < t.in_height ||
               t.out_width * t.stride - t.pad_left < t.in_width;
    int row_floats = t.in_width * t.pixel;
    for (int y = 0; add && y < t.in_height; y++)
        memset(image.in.data + y * image.in.row, 0, row_floats * sizeof(float));
    for (int y = 0; y < t.out_height; y++)
        for (int x = 0; x < t.out_width; x++) {
            if (t.pooling == POOLING_NONE) {
                PoolWindow pixel = {image.in.data + y * image.in.row + x * t.pixel, 1, 1, 1};
                backward_pixel(&t, &image, POOLING_NONE, pixel, false, y, x);
                continue;
            }
            PoolWindow window = window_at(&t, &image, y, x);
            if (t.pooling == POOLING_AVERAGE)
                backward_pixel(&t, &image, POOLING_AVERAGE, window, add, y, x);
            else if (t.kernel == 2 && window.rows == 2 && window.columns == 2 && !add)
                backward_pixel(&t, &image, POOLING_MAX, (PoolWindow){window.corner, 2, 2, 2}, false,
                               y, x);
            else
                backward_pixel(&t, &image, POOLING_MAX, window, add, y, x);
        }
    for (int y = 0; tail_keeps_slopes(&t) && y < t.in_height; y++) {
        float *row = image.in.data + y * image.in.row;
        for (int i = 0; i < row_floats; i += LANES)
            store(row + i, load(row + i) * load(image.slopes + y * row_floats + i));
    }
}
