// The trunk's forward pass in one kernel. For each layer in turn,
//
//   Y[pixel][n] = dropout(relu(pool(b[n] + sum over taps and c of X[pixel + tap][c] W[n][tap][c])))
//
// X is one image's map, [height, width, channels], and Y is the next layer's X. Y and its routes
// also go to global memory, for the backward pass.
//
// A block owns an image, or in a small batch a band of its rows, and holds the layers' weights. A
// warpgroup owns a tile of 64 pixels by 32 or 64 of n, and a warp 16 of those pixels: before a
// pool, four windows. A thread owns a unit of each 32 n for two pixels; before a pool those are one
// column of a window, and it trades half of them with the thread that has the other.
//
// Finishing a tile can take longer than multiplying it, so that part is sparing with instructions.
#include "cuda/fused/trunk/convolve.cuh"

// Which of COUNT neighbouring channels dropout keeps: dropout_keeps, drawing each word once.
template <int COUNT> struct Draws {
    uint32_t words[COUNT / 2];

    DEVICE void draw(const ImagePass &pass, Pixel pixel, int channel) {
        if (!pass.dropout) return;
        const uint64_t key = shared<uint64_t>(pass.bias_at + key_offset(&pass));
        const uint32_t number = pixel.y * pass.results.width.value + pixel.x;
        const uint32_t first = (number * pass.true_channels + channel) / 2;
#pragma unroll
        for (int i = 0; i < COUNT / 2; i++)
            words[i] = random_word(key, first + i);
    }

    DEVICE bool keeps(const ImagePass &pass, int i) const {
        const uint32_t word = i % 2 ? words[i / 2] : words[i / 2] << 16;
        return !pass.dropout || word >= pass.drop_threshold << 16;
    }
};

// No value is at or below NaN, and a NaN passes.
DEVICE bool passes_relu(const ImagePass &pass, float value, float zero) {
    return !(value <= (pass.relu ? zero : NAN));
}

DEVICE uint32_t pack_scaled(const ImagePass &pass, float low, float high) {
    const float scale = pass.dropout ? pass.scale : 1;
    return pack_bf16(low * scale, high * scale);
}

template <bool KNOWN, int COLUMN_UNITS>
DEVICE void start_from_biases(const ImagePass &pass, int first_output,
                              float (&sums)[COLUMN_UNITS][4]) {
#pragma unroll
    for (int j = 0; j < COLUMN_UNITS; j++) {
        const int at = pass.bias_at + 8 * first_output + 16 * (4 * j + threadIdx.x % 4);
        const Quad bias = KNOWN && !pass.has_bias ? Quad{} : shared_quad(at);
        for (int i = 0; i < 4; i++)
            sums[j][i] = bias.at[i];
    }
}

// Of a quad or a unit.
template <typename Values, typename Routes>
DEVICE void store_results(const ImagePass &pass, Pixel pixel, int channel, Values values,
                          Routes routes) {
    const ImageMap &results = pass.results;
    const bool is_whole = results.channels % 32 == 0; // which spares a specialised kernel the tests
    if (is_whole ? pass.out.planes > 0 : channel < pass.out.planes * OCTET)
        shared<Values>(plane_offset(pass.out, channel / OCTET, pixel) + channel % OCTET * 2) =
            values;
    if (!is_whole && channel >= results.channels) return;
    const unsigned index = map_index(results, pixel, channel);
    *reinterpret_cast<Values *>(results.values + index) = values;
    *reinterpret_cast<Routes *>(results.routes + index) = routes;
}

template <bool KNOWN, int COLUMN_UNITS>
DEVICE void plain_tile(const ImagePass &pass, const Tile &tile) {
    float sums[COLUMN_UNITS][4];
    start_from_biases<KNOWN>(pass, tile.first_output, sums);
    start_convolving<KNOWN>(pass, tile, sums);
    const Pixel pixels[2] = {tile.own_pixel(pass, 0), tile.own_pixel(pass, 1)};
    await_products(sums);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        if (!tile.has(pass.results, pixels[half])) continue;
#pragma unroll
        for (int group = 0; group < COLUMN_UNITS / 4; group++) {
            Draws<OCTET> draws = {};
            draws.draw(pass, pixels[half], tile.own_channel(group));
            uint32_t pairs[4], masks[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                pairs[i] = pack_scaled(pass, unit_sum(sums, group, half, 2 * i),
                                       unit_sum(sums, group, half, 2 * i + 1));
                masks[i] = pass.relu ? halves_above_zero(pairs[i]) : ~0u;
                if (!draws.keeps(pass, 2 * i)) masks[i] &= 0xFFFF0000u;
                if (!draws.keeps(pass, 2 * i + 1)) masks[i] &= 0xFFFFu;
                pairs[i] &= masks[i];
            }
            constexpr uint32_t FIRSTS = ROUTE_FIRST * 0x01010101u;
            store_results(pass, pixels[half], tile.own_channel(group),
                          uint4{pairs[0], pairs[1], pairs[2], pairs[3]},
                          uint2{__byte_perm(masks[0], masks[1], 0x6420) & FIRSTS,
                                __byte_perm(masks[2], masks[3], 0x6420) & FIRSTS});
        }
    }
}

// A sum carries 3 - its place in the window in its lowest bits, so that a plain maximum finds the
// winner too, and the first wins a tie. A result that does not pass is a zero marked NOWHERE.
[[maybe_unused]] constexpr uint32_t MARKS = 7, NOWHERE = 4, LOSER = 0xFF7FFFF8;

// A place that overhangs the edge gets a value that always loses.
struct Marker {
    uint32_t kept, mark;

    DEVICE Marker(int place, bool inside)
        : kept(inside ? ~MARKS : 0), mark(inside ? 3 - place : LOSER) {}

    DEVICE float operator()(float sum) const {
        return __uint_as_float(and_or(__float_as_uint(sum), kept, mark));
    }
};

// Below zero larger bits mean less, so there the marks are turned over; but before a ReLU such a
// sum is lost whoever wins.
DEVICE float turned_if_negative(float sum) {
    const uint32_t bits = __float_as_uint(sum);
    return __uint_as_float(bits ^ (bits >> 31) * 3);
}

// This thread's quad of a unit's marked maxima, the first or the second by its column of the
// window.
template <int COLUMN_UNITS>
DEVICE Quad pool_unit(float (&sums)[COLUMN_UNITS][4], int group, bool relu,
                      const Marker (&markers)[2]) {
    const bool right = threadIdx.x / 4 % 2;
    float halves[2][OCTET];
#pragma unroll
    for (int i = 0; i < 2 * OCTET; i++)
        halves[i / OCTET][i % OCTET] =
            markers[i / OCTET](unit_sum(sums, group, i / OCTET, i % OCTET));
    if (!relu)
#pragma unroll
        for (int i = 0; i < 2 * OCTET; i++)
            halves[i / OCTET][i % OCTET] = turned_if_negative(halves[i / OCTET][i % OCTET]);
    Quad best;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float low = fmaxf(halves[0][i], halves[1][i]);
        const float high = fmaxf(halves[0][4 + i], halves[1][4 + i]);
        best.at[i] = fmaxf(right ? high : low, __shfl_xor_sync(~0u, right ? low : high, 4));
    }
    if (!relu)
#pragma unroll
        for (int i = 0; i < 4; i++)
            best.at[i] = turned_if_negative(best.at[i]);
    return best;
}

template <bool KNOWN, int COLUMN_UNITS>
DEVICE void pooled_tile(const ImagePass &pass, const Tile &tile) {
    constexpr int GROUPS = COLUMN_UNITS / 4;
    float sums[COLUMN_UNITS][4];
    start_from_biases<KNOWN>(pass, tile.first_output, sums);
    start_convolving<KNOWN>(pass, tile, sums);

    const int right = threadIdx.x / 4 % 2;
    const Pixel window = {tile.first_window.y + (int)(threadIdx.x / WARP % 4),
                          tile.first_window.x + (int)(threadIdx.x % WARP / 8)};
    const bool has_column = pass.width % 2 == 0 || 2 * window.x + right < pass.width;
    const bool has_lower = pass.height % 2 == 0 || 2 * window.y + 1 < pass.height;
    const Marker markers[2] = {{right, has_column}, {2 + right, has_column && has_lower}};
    Draws<4> draws[GROUPS] = {};
#pragma unroll
    for (int group = 0; group < GROUPS; group++)
        draws[group].draw(pass, window, tile.own_channel(group) + 4 * right);
    await_products(sums);

#pragma unroll
    for (int group = 0; group < GROUPS; group++) {
        Quad best = pool_unit(sums, group, pass.relu, markers);
        uint32_t marks = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const bool passes =
                draws[group].keeps(pass, i) & passes_relu(pass, best.at[i], __uint_as_float(MARKS));
            if (!passes) best.at[i] = __uint_as_float(NOWHERE);
            marks += (__float_as_uint(best.at[i]) & MARKS) << 4 * i;
        }
        // The marks are too small to outlast the rounding. Each picks ROUTE_FIRST >> place, or 0.
        const uint2 quad = {pack_scaled(pass, best.at[0], best.at[1]),
                            pack_scaled(pass, best.at[2], best.at[3])};
        if (tile.has(pass.results, window))
            store_results(pass, window, tile.own_channel(group) + 4 * right, quad,
                          __byte_perm(0x80402010u, 0, marks));
    }
}

// Starts the copies of the biases, or for the general kernel zeros. A warp to a pass.
template <typename Layers> DEVICE void fetch_biases(const ConvolveJob &job) {
    Layers::for_each_pass(job, [&](int i, const ImagePass &pass) {
        if ((Layers::KNOWN && !pass.has_bias) || warp_index() != TRUNK_MAX_LAYERS + i) return;
        for (int item = threadIdx.x % WARP; item < pass.weights.outputs; item += WARP) {
            const int pair = item / 2,
                      channel = pair / 16 * 32 + pair % 4 * OCTET + pair % 16 / 4 * 2;
            const bool present = pass.has_bias && channel < pass.results.channels;
            const void *from = present ? (const void *)(pass.bias + channel) : pass.weights.values;
            copy_async(pass.bias_at + 8 * item, static_cast<const uint2 *>(from), present, false);
        }
    });
}

// Starts the copies of the image and of its dropout keys.
template <typename Layers> DEVICE void fetch_image(const ConvolveJob &job) {
    Layers::with_source(job, [](auto... source) { fetch_source(source...); });
    Layers::for_each_pass(job, [&](int, const ImagePass &pass) {
        if (pass.dropout && threadIdx.x == CONVOLVE_THREADS - 1)
            copy_async(pass.bias_at + key_offset(&pass), pass.keys + blockIdx.x, true, false);
    });
}

template <typename Layers>
static __global__ void __launch_bounds__(CONVOLVE_THREADS, 1)
    trunk_forward(const KernelJob whole, const TrunkJob trunk) {
    if constexpr (HAS_BF16) {
        const ConvolveJob &job = trunk.convolve;
        constexpr bool KNOWN = Layers::KNOWN;
        forget_cached_lines();
        prepare_block<Layers>(job);
        if (job.source_settled) fetch_image<Layers>(job);
        Layers::with_source(job,
                            [](auto, const Planes &planes, auto...) { clear_borders(planes); });
        begin_level(whole);
        fetch_weights<Layers>(job, 0);
        fetch_biases<Layers>(job);
        if (!job.source_settled) fetch_image<Layers>(job);
        run_passes<Layers>(whole, job, [](const ImagePass &pass, const Tile &tile) {
            if (pass.by_patch && !has_wide_tiles(pass))
                pooled_tile<KNOWN, 4>(pass, tile);
            else if (pass.by_patch)
                pooled_tile<KNOWN, 8>(pass, tile);
            else if (!has_wide_tiles(pass))
                plain_tile<KNOWN, 4>(pass, tile);
            else
                plain_tile<KNOWN, 8>(pass, tile);
        });
    }
}

const void *trunk_forward_kernel(int entry) {
    return instance_for<false>(
        entry, [](auto layers) { return (const void *)trunk_forward<decltype(layers)>; });
}
