// A tail's backward pass; tail.h has the forward formula. The gradient of v is
//
//   g = factor dropout(d_out) slope(v),
//
// with v found again from x. Behind a pool only each window's winner has one, so g is computed at
// the pooled size, from the winners that the forward pass kept. Without a batchnorm g is the
// result, and sum(g) the bias's gradient. With one, a second kernel follows, which has the sums:
//
//   d_in = scale (g - mean(g) - z mean(g z)),   z = (x - mean) / deviation
//        = scale g + on_x x + constant
//
// It computes g again, which is cheaper than writing and reading it.
//
// A block owns a slice of the channels at some of the output's pixels (sweep.h), and one part of
// the sums. A thread owns one packet at each of its pixels, and where the result lies before a
// pool, that packet at all four places of the window. A warp's packets are neighbours in memory.
#include "cuda/staged/tail.cuh"

template <typename T>
DEVICE Channels<T> norm_term(const TailSpec &tail, const Seat &seat, NormTerm term) {
    return load_channels<T>(tail.norm.terms + term * tail.in.padded, seat.packet);
}

template <typename T> DEVICE Affine<T> affine_of(const TailSpec &tail, const Seat &seat) {
    if (!tail.norm.terms) return bias_as_affine<T>(tail.bias, seat);
    return {norm_term<T>(tail, seat, NORM_SCALE), norm_term<T>(tail, seat, NORM_SHIFT)};
}

template <typename T> DEVICE Routes<T> load_routes(const uint8_t *routes, size_t index) {
    return reinterpret_cast<const Routes<T> *>(routes)[index];
}

// Gives each channel's value to the winner of the window under `pixel`, and zeros to the others.
template <typename T>
DEVICE void unpool(const TailGradientWork &work, const Seat &seat, int pixel,
                   const Routes<T> &routes, Packet values) {
    PoolWindow window = window_under(work.result.shape, work.tail.out.shape, pixel);
    FOR_EACH (place, 4) {
        size_t index = packet_index(work.tail.sweep, seat, window_pixel(window, place));
        if (window_has(window, place))
            store_packet(work.result.data, index, keep_routed(values, routes, place));
    }
}

// A PLAIN one has a single d_out, no early sum, no dropout and no routes. The registers that it
// saves hold more loads.
template <typename T, bool PLAIN>
static __global__ void __launch_bounds__(BLOCK_THREADS, 2)
    tail_gradient_kernel(TailGradientWork work) {
    constexpr int CHANNELS = PACKET_CHANNELS<T>, TURNS = PLAIN ? 4 : 2;
    if (PLAIN) work.tail.dropout_position = NO_VALUE;
    const TailSpec &tail = work.tail;
    const Sweep &sweep = tail.sweep;
    const void *xs = tail.routes ? tail.winners : tail.in.data;
    bool reads_x = tail.norm.terms || tail.activation != ACTIVATION_NONE;
    bool adds = !PLAIN && tail.addend && tail.adds_early && tail.activation != ACTIVATION_NONE;
    bool has_second = !PLAIN && work.d_out[1], unpools = !PLAIN && work.routes;
    Seat seat = own_seat(sweep);
    begin_kernel();
    Affine<T> affine = affine_of<T>(tail, seat);
    float sums[2][CHANNELS] = {};

    for (int first = seat.first; has_pixel(sweep, first); first += TURNS * seat.stride) {
        Packet x[TURNS] = {}, d_out[TURNS] = {}, seconds[TURNS] = {}, addends[TURNS] = {};
        Routes<T> routes[TURNS] = {};
        FOR_EACH (k, TURNS) {
            int pixel = first + k * seat.stride;
            size_t index = packet_index(sweep, seat, pixel);
            if (!has_pixel(sweep, pixel)) break;
            d_out[k] = load_packet(work.d_out[0], index);
            if (reads_x) x[k] = load_packet(xs, index);
            if (has_second) seconds[k] = load_packet(work.d_out[1], index);
            if (adds) addends[k] = load_packet(tail.addend, index);
            if (unpools) routes[k] = load_routes<T>(work.routes, index);
        }
        FOR_EACH (k, TURNS) {
            int pixel = first + k * seat.stride;
            if (!has_pixel(sweep, pixel)) break;
            Channels<T> g = unpack<T>(d_out[k]), raw = unpack<T>(x[k]), v = apply(affine, x[k]);
            if (has_second) add_packet<T>(g, seconds[k]);
            if (adds) add_packet<T>(v, addends[k]);
            drop_and_scale(tail, true, seat, pixel, g);
            multiply_by_slope<T>(tail.activation, v, g);
            FOR_EACH (i, CHANNELS) {
                sums[0][i] += g.at[i];
                sums[1][i] += g.at[i] * raw.at[i];
            }
            if (unpools)
                unpool(work, seat, pixel, routes[k], pack(g));
            else if (work.result.data)
                store_packet(work.result.data, packet_index(sweep, seat, pixel), pack(g));
        }
    }

    if (!work.sums.data) return;
    if (tail.norm.terms) {
        Channels<T> mean = norm_term<T>(tail, seat, NORM_MEAN);
        Channels<T> inverse_deviation = norm_term<T>(tail, seat, NORM_INVERSE_DEVIATION);
        FOR_EACH (i, CHANNELS)
            sums[1][i] = (sums[1][i] - mean.at[i] * sums[0][i]) * inverse_deviation.at[i];
    }
    write_part(sweep, seat, sums, work.sums);
}

// on_x and the constant, as a scale and a shift. A thread finds those of one channel.
template <typename T>
DEVICE Affine<T> through_statistics(const TailGradientWork &work, const Seat &seat,
                                    const PartShare &parts, int images) {
    const TailSpec &tail = work.tail;
    int channels = tail.sweep.columns * PACKET_CHANNELS<T>, padded = tail.in.padded;
    int own = threadIdx.x, c = min_int(blockIdx.y * channels + own, padded - 1);
    float scale = tail.norm.terms[NORM_SCALE * padded + c];
    float mean = tail.norm.terms[NORM_MEAN * padded + c];
    float inverse_deviation = tail.norm.terms[NORM_INVERSE_DEVIATION * padded + c];
    const float *totals = add_parts<float>(work.sums, parts);

    alignas(PACKET_BYTES) __shared__ float terms[2][MOST_BLOCK_CHANNELS];
    if (own < channels && static_cast<int>(blockIdx.y) * channels + own < padded) {
        float m = pixels_of(images, tail.in), sum_g = totals[own], sum_gz = totals[channels + own];
        float on_x = -scale * inverse_deviation * quotient(sum_gz, m);
        terms[0][own] = on_x;
        terms[1][own] = -scale * quotient(sum_g, m) - on_x * mean;
        if (blockIdx.x == 0 && work.totals != work.sums.data) {
            work.totals[c] = sum_g;
            work.totals[padded + c] = sum_gz;
        }
    }
    __syncthreads();
    return {load_channels<T>(terms[0], seat.column), load_channels<T>(terms[1], seat.column)};
}

template <typename T>
DEVICE Channels<T> scaled_gradient(const TailSpec &tail, const Affine<T> &affine, Packet d_out,
                                   const Channels<T> &v) {
    Channels<T> g = unpack<T>(d_out);
    multiply_by_slope<T>(tail.activation, v, g);
    FOR_EACH (i, PACKET_CHANNELS<T>)
        g.at[i] *= affine.scale.at[i] * tail.factor;
    return g;
}

// For a tail with no pool. With UNPOOLS, the stage before it ends in one. With HAS_G, d_out is g
// already.
template <typename T, bool UNPOOLS, bool HAS_G>
static __global__ void __launch_bounds__(BLOCK_THREADS, 2)
    norm_gradient_kernel(TailGradientWork work) {
    constexpr int TURNS = UNPOOLS ? 3 : 4;
    if (HAS_G) {
        work.tail.activation = ACTIVATION_NONE;
        work.tail.factor = 1;
    }
    const TailSpec &tail = work.tail;
    const Sweep &sweep = tail.sweep;
    Seat seat = own_seat(sweep);
    const PartShare parts = share_of_parts<float>(work.sums, sweep.columns * PACKET_CHANNELS<T>);
    begin_norm_kernel(seat, parts);
    Packet x[TURNS] = {}, d_out[TURNS] = {};
    Routes<T> routes[TURNS] = {};
    auto load_turns = [&](int first) {
        FOR_EACH (k, TURNS) {
            int pixel = first + k * seat.stride;
            size_t index = packet_index(sweep, seat, pixel);
            if (!has_pixel(sweep, pixel)) break;
            d_out[k] = load_packet(work.d_out[0], index);
            x[k] = load_packet(tail.in.data, index);
            if (UNPOOLS) routes[k] = load_routes<T>(work.routes, index);
        }
    };
    load_turns(seat.first); // under way while the terms are found
    int images = tail.current.step->count;
    Affine<T> affine = {norm_term<T>(tail, seat, NORM_SCALE), norm_term<T>(tail, seat, NORM_SHIFT)};
    Affine<T> statistics = through_statistics<T>(work, seat, parts, images);
    int real = pixels_of(images, tail.out);

    for (int first = seat.first; has_pixel(sweep, first);
         load_turns(first += TURNS * seat.stride)) {
        FOR_EACH (k, TURNS) {
            int pixel = first + k * seat.stride;
            if (!has_pixel(sweep, pixel)) break;
            Channels<T> g = scaled_gradient(tail, affine, d_out[k], apply(affine, x[k]));
            Channels<T> d_in = apply(statistics, x[k]);
            FOR_EACH (i, PACKET_CHANNELS<T>)
                d_in.at[i] += g.at[i];
            Packet result = pixel < real ? pack(d_in) : Packet{};
            void *unrouted = UNPOOLS ? work.before_routing : work.result.data;
            if (unrouted) store_packet(unrouted, packet_index(sweep, seat, pixel), result);
            if (UNPOOLS) unpool(work, seat, pixel, routes[k], result);
        }
    }
}

// For a tail with a pool, whose losers too have a gradient: through the mean and the variance.
template <typename T>
static __global__ void __launch_bounds__(BLOCK_THREADS, 2)
    pooled_norm_gradient_kernel(TailGradientWork work) {
    const TailSpec &tail = work.tail;
    const Sweep &sweep = tail.sweep;
    Seat seat = own_seat(sweep);
    const PartShare parts = share_of_parts<float>(work.sums, sweep.columns * PACKET_CHANNELS<T>);
    begin_norm_kernel(seat, parts);
    int images = tail.current.step->count;
    Affine<T> affine = affine_of<T>(tail, seat);
    Affine<T> statistics = through_statistics<T>(work, seat, parts, images);
    int real = pixels_of(images, tail.out);

    for (int pixel = seat.first; has_pixel(sweep, pixel); pixel += seat.stride) {
        PoolWindow window = window_under(tail.in.shape, tail.out.shape, pixel);
        Packet d_out = load_packet(work.d_out[0], packet_index(sweep, seat, pixel)), x[4];
        Routes<T> routes = load_routes<T>(work.routes, packet_index(sweep, seat, pixel));
        FOR_EACH (place, 4)
            x[place] =
                load_packet(tail.in.data, packet_index(sweep, seat, window_pixel(window, place)));

        Channels<T> winners = {};
        FOR_EACH (place, 4) {
            Channels<T> v = apply(affine, x[place]);
            FOR_EACH (i, PACKET_CHANNELS<T>)
                winners.at[i] = leads_to(routes, i, place) ? v.at[i] : winners.at[i];
        }
        Channels<T> g = scaled_gradient(tail, affine, d_out, winners);
        FOR_EACH (place, 4) {
            Channels<T> d_in = apply(statistics, x[place]);
            FOR_EACH (i, PACKET_CHANNELS<T>)
                d_in.at[i] += leads_to(routes, i, place) ? g.at[i] : 0;
            size_t index = packet_index(sweep, seat, window_pixel(window, place));
            if (window_has(window, place))
                store_packet(work.result.data, index, pixel < real ? pack(d_in) : Packet{});
        }
    }
}

template <typename T> static auto tail_kernel_for(const TailGradientWork &work) {
    const TailSpec &tail = work.tail;
    bool is_plain = !work.d_out[1] && !(tail.addend && tail.adds_early) &&
                    tail.dropout_position == NO_VALUE && !work.routes;
    return is_plain ? tail_gradient_kernel<T, true> : tail_gradient_kernel<T, false>;
}

template <typename T> static auto norm_kernel_for(const TailGradientWork &work) {
    if (work.tail.routes) return pooled_norm_gradient_kernel<T>;
    if (work.tail.activation == ACTIVATION_NONE && work.tail.factor == 1)
        return work.routes ? norm_gradient_kernel<T, true, true>
                           : norm_gradient_kernel<T, false, true>;
    return work.routes ? norm_gradient_kernel<T, true, false>
                       : norm_gradient_kernel<T, false, false>;
}

cudaError_t launch_tail_gradient(const Lane *lane, const TailGradientWork *work) {
    auto kernel = work->tail.in.bf16 ? tail_kernel_for<Bf16>(*work) : tail_kernel_for<float>(*work);
    return launch(lane, kernel, work->tail.sweep.parts, work->tail.sweep.slices, *work);
}

cudaError_t launch_norm_gradient(const Lane *lane, const TailGradientWork *work) {
    auto kernel = work->tail.in.bf16 ? norm_kernel_for<Bf16>(*work) : norm_kernel_for<float>(*work);
    const Sweep &sweep = work->tail.sweep;
    return launch(lane, kernel, sweep.parts, sweep.slices, *work, sweep.threads);
}
