// A tail's forward pass, in one pass over memory; tail.h has the formula. In training a batchnorm
// has, over the m real pixels of each channel,
//
//   mean = sum(x) / m,   variance = sum(x^2) / m - mean^2,
//   scale = weight / sqrt(variance + eps),   shift = bias - scale mean,
//
// and the sums come from the kernel before, which `measures`, or from the product.
//
// `in` is [pixels, padded], or four times that with a pool. A block owns a slice of the channels at
// some of the output's pixels (sweep.h). It first adds up the sums' parts, and finds its channels'
// terms, a thread each. Then a thread owns one packet at each of its pixels, and has four loads in
// flight: four pixels, or one window. A warp's packets are neighbours in memory.
#include <type_traits>

#include "cuda/staged/tail.cuh"

// The variance is a difference of two sums, which may be close. Values in bf16 have lost more to
// rounding than such sums do in fp32.
template <typename T> using Moment = std::conditional_t<sizeof(T) == 4, double, float>;

constexpr int LOADS = 4;
constexpr int ANY_ACTIVATION = ACTIVATION_COUNT;

template <typename T>
DEVICE Affine<T> norm_as_affine(const TailWork &work, const Seat &seat, const PartShare &parts,
                                int images) {
    using Sum = Moment<T>;
    const TailSpec &tail = work.tail;
    const NormOnCard &norm = tail.norm;
    int channels = tail.sweep.columns * PACKET_CHANNELS<T>, padded = tail.in.padded;
    int own = threadIdx.x, c = min_int(blockIdx.y * channels + own, padded - 1);
    bool owns_one = own < channels && static_cast<int>(blockIdx.y) * channels + own < padded;
    bool records = work.training && blockIdx.x == 0 && owns_one;

    // These loads are under way while the sums are added.
    float mean_so_far = 0, variance_so_far = 0, weight = norm.weight[c], bias = tail.bias[c];
    if (records || !work.training) {
        mean_so_far = norm.running[c];
        variance_so_far = norm.running[padded + c];
    }
    const Sum *totals = work.training ? add_parts<Sum>(work.sums, parts) : nullptr;
    Sum mean = mean_so_far, variance = variance_so_far;
    if (work.training) {
        Sum m = pixels_of(images, tail.in);
        if (owns_one) {
            mean = quotient(totals[own], m);
            variance = quotient(totals[channels + own], m) - mean * mean;
            if (variance < 0) variance = 0;
        }
        if (records) {
            Sum unbiased = m > 1 ? quotient(variance * m, m - 1) : variance;
            norm.running[c] = mean_so_far + norm.momentum * (mean - mean_so_far);
            norm.running[padded + c] =
                variance_so_far + norm.momentum * (unbiased - variance_so_far);
        }
    }

    alignas(PACKET_BYTES) __shared__ float terms[2][MOST_BLOCK_CHANNELS];
    float inverse_deviation = 1 / sqrtf(static_cast<float>(variance) + norm.eps);
    if (c >= tail.in.shape.channels) inverse_deviation = 0;
    float scale = weight * inverse_deviation, shift = bias - scale * mean;
    terms[NORM_SCALE][own] = scale;
    terms[NORM_SHIFT][own] = shift;
    if (records) {
        norm.terms[NORM_SCALE * padded + c] = scale;
        norm.terms[NORM_SHIFT * padded + c] = shift;
        norm.terms[NORM_MEAN * padded + c] = mean;
        norm.terms[NORM_INVERSE_DEVIATION * padded + c] = inverse_deviation;
    }
    __syncthreads();
    return {load_channels<T>(terms[NORM_SCALE], seat.column),
            load_channels<T>(terms[NORM_SHIFT], seat.column)};
}

// The largest of a window. A tie goes to the first, and NaN beats everything.
template <typename T>
DEVICE Channels<T> pool(const TailWork &work, const Seat &seat, const Affine<T> &affine,
                        int pixel) {
    const TailSpec &tail = work.tail;
    PoolWindow window = window_under(tail.in.shape, tail.out.shape, pixel);
    Packet x[4];
    FOR_EACH (place, 4)
        x[place] =
            load_packet(tail.in.data, packet_index(tail.sweep, seat, window_pixel(window, place)));

    Channels<T> largest = {}, winners = {};
    uint32_t places[PACKET_CHANNELS<T>] = {};
    FOR_EACH (place, 4) {
        Channels<T> raw = unpack<T>(x[place]), values = apply(affine, x[place]);
        activate<T>(tail.activation, values);
        FOR_EACH (i, PACKET_CHANNELS<T>) {
            bool wins = place == 0 || values.at[i] > largest.at[i] || values.at[i] != values.at[i];
            largest.at[i] = wins ? values.at[i] : largest.at[i];
            winners.at[i] = wins ? raw.at[i] : winners.at[i];
            places[i] = wins ? place : places[i];
        }
    }
    if (!work.training) return largest;
    size_t index = packet_index(tail.sweep, seat, pixel);
    Routes<T> routes = {};
    FOR_EACH (i, PACKET_CHANNELS<T>)
        routes.words[i / 4] |= places[i] << i % 4 * 8;
    reinterpret_cast<Routes<T> *>(tail.routes)[index] = routes;
    if (tail.winners) store_packet(tail.winners, index, pack(winners));
    return largest;
}

// As constants, these let the compiler drop all that a measuring tail never has.
DEVICE void strip_to_bias_and_pool(TailSpec &tail) {
    tail.norm.terms = nullptr;
    tail.addend = tail.winners = nullptr;
    tail.activation = ACTIVATION_NONE;
    tail.dropout_position = NO_VALUE;
    tail.factor = 1;
}

// With a KNOWN activation it has no pool, dropout or factor, and a quarter of the code. A small
// layer's kernel takes as long as fetching and issuing its instructions does.
template <typename T, bool POOLS, bool MEASURES, int KNOWN = ANY_ACTIVATION>
static __global__ void __launch_bounds__(BLOCK_THREADS, 2) tail_kernel(TailWork work) {
    constexpr int CHANNELS = PACKET_CHANNELS<T>, TURNS = POOLS ? 1 : LOADS;
    if (MEASURES) strip_to_bias_and_pool(work.tail);
    if (KNOWN != ANY_ACTIVATION) {
        work.tail.activation = static_cast<Activation>(KNOWN);
        work.tail.dropout_position = NO_VALUE;
        work.tail.factor = 1;
    }
    const TailSpec &tail = work.tail;
    const Sweep &sweep = tail.sweep;
    Seat seat = own_seat(sweep);
    const PartShare parts = share_of_parts<Moment<T>>(work.sums, sweep.columns * CHANNELS);
    begin_norm_kernel(seat, parts);
    Packet x[TURNS] = {}, addends[TURNS] = {};
    auto load_turns = [&](int first) {
        FOR_EACH (k, TURNS) {
            int pixel = first + k * seat.stride;
            size_t index = packet_index(sweep, seat, pixel);
            if (has_pixel(sweep, pixel) && !POOLS) x[k] = load_packet(tail.in.data, index);
            if (has_pixel(sweep, pixel) && tail.addend)
                addends[k] = load_packet(tail.addend, index);
        }
    };
    load_turns(seat.first); // under way while the terms are found
    int images = tail.current.step->count;
    Affine<T> affine = tail.norm.terms ? norm_as_affine<T>(work, seat, parts, images)
                                       : bias_as_affine<T>(tail.bias, seat);
    int real = pixels_of(images, tail.out);
    int real_channels = tail.out.shape.channels - seat.packet * CHANNELS;
    Moment<T> sums[2][CHANNELS] = {};

    for (int first = seat.first; has_pixel(sweep, first);
         load_turns(first += TURNS * seat.stride)) {
        FOR_EACH (k, TURNS) {
            int pixel = first + k * seat.stride;
            if (!has_pixel(sweep, pixel)) break;
            Channels<T> values = POOLS ? pool(work, seat, affine, pixel) : apply(affine, x[k]);
            if (tail.addend && tail.adds_early) add_packet<T>(values, addends[k]);
            if (!POOLS) activate<T>(tail.activation, values);
            drop_and_scale(tail, work.training, seat, pixel, values);
            if (tail.addend && !tail.adds_early) add_packet<T>(values, addends[k]);
            zero_from(real_channels, values);

            // A blank image is no part of a batchnorm's variance, so it could grow without bound.
            Packet packet = pixel < real ? pack(values) : Packet{};
            if (tail.out.data)
                store_packet(tail.out.data, packet_index(sweep, seat, pixel), packet);
            values = unpack<T>(packet);
            FOR_EACH (i, MEASURES ? CHANNELS : 0) {
                Moment<T> stored = values.at[i];
                sums[0][i] += stored;
                sums[1][i] += stored * stored;
            }
        }
    }
    if constexpr (MEASURES)
        if (work.training) write_part(sweep, seat, sums, work.sums);
}

template <int CANDIDATE = 0> static auto plain_kernel_for(Activation activation) {
    if constexpr (CANDIDATE + 1 < ACTIVATION_COUNT)
        if (activation != CANDIDATE) return plain_kernel_for<CANDIDATE + 1>(activation);
    return tail_kernel<Bf16, false, false, CANDIDATE>;
}

template <typename T> static auto kernel_for(const TailWork &work) {
    if (work.tail.routes)
        return work.measures ? tail_kernel<T, true, true> : tail_kernel<T, true, false>;
    if (work.measures) return tail_kernel<T, false, true>;
    bool is_plain = work.tail.dropout_position == NO_VALUE && work.tail.factor == 1;
    return is_plain && sizeof(T) == 2 ? plain_kernel_for(work.tail.activation)
                                      : tail_kernel<T, false, false>;
}

cudaError_t launch_tail(const Lane *lane, const TailWork *work) {
    auto kernel = work->tail.in.bf16 ? kernel_for<Bf16>(*work) : kernel_for<float>(*work);
    return launch(lane, kernel, work->tail.sweep.parts, work->tail.sweep.slices, *work);
}
