// The weight gradients of all the trunk's layers, side by side in one kernel:
//
//   dW[n][y][x][c] = sum over pixels of dY[pixel][n] X[pixel + (y, x)][c]      db[n] = sum of dY
//
// X is [batch, height, width, channels], and dY likewise. For one column x of the kernel this is a
// matrix product: M is n, N is (y, c), and K the pixels, a patch of 8 x 8 at a time. Behind a pool
// at most one of two neighbouring pixels has a gradient, so that product is sparse, and takes the
// pooled dY as it is.
//
// A block owns 64 n, up to three x, a chunk of c, and a part of the patches. One warpgroup fetches,
// a warp to a patch, into three buffers. Each of the other three owns an x, or with only one x
// every third patch. A warp of theirs owns 16 n, and a thread two of those.
#include "cuda/fused/overlap.cuh"
#include "cuda/fused/trunk/instance.cuh"
#include "cuda/fused/trunk/patch_gradient.cuh"

// --- Multiplying

// The sums of a warpgroup's product, and of the biases in each column of one more unit.
template <int COLUMN_UNITS> struct GradientSums {
    float weights[COLUMN_UNITS][4], biases[4];

    template <typename Visit> DEVICE void for_each(Visit visit) {
#pragma unroll
        for (int j = 0; j < COLUMN_UNITS; j++)
            visit(j, weights[j]);
        visit(COLUMN_UNITS, biases);
    }
};

// Adds every `stride`-th of a buffer's patches, for the kernel's column x.
template <bool POOLED, int COLUMN_UNITS>
DEVICE void multiply_buffer(const TrunkGradient &layer, int x, bool has_bias, int buffer, int first,
                            int end, int stride, GradientSums<COLUMN_UNITS> &sums) {
    const int line_bytes = layer.box_columns * UNIT_BYTES;
    const int row_bytes = layer.chunk_units.value * line_bytes;
    const Blocks input(layer.input_at + x * UNIT_BYTES, POOLED ? 2 * row_bytes : row_bytes,
                       line_bytes);
    show_to_engines();
#pragma unroll 1
    for (int patch = first; patch < end; patch += stride) {
        const int at = patch_at(layer, buffer, patch);
        PatchGradient<POOLED ? 2 : 4> a;
        if constexpr (POOLED)
            a = load_routed(layer, patch);
        else
            a = load_plain(layer, at);
        if (has_bias)
            for (const auto &step : a.steps)
                multiply_matrices(sums.biases, step, pack_bf16(1, 1), pack_bf16(1, 1));
        begin_products(sums.weights);
#pragma unroll
        for (int i = 0; i < COUNT_OF(a.steps); i++)
            if constexpr (POOLED)
                start_sparse_product(sums.weights, a.steps[i], a.places,
                                     input + (at + i * row_bytes));
            else
                start_product(sums.weights, a.steps[i], input + (at + 2 * i * row_bytes));
        end_products();
        await_products(sums.weights);
    }
}

// --- Delivering

// Warpgroups that shared the patches add their sums up in the first of them, in a fixed order.
template <int COLUMN_UNITS>
DEVICE void add_shares(int warpgroup, GradientSums<COLUMN_UNITS> &sums) {
    auto place = [](int other, int j) {
        return 16 *
               ((j * (MULTIPLIERS - 1) + other - 1) * WARPGROUP + (int)threadIdx.x % WARPGROUP);
    };
    __syncthreads();
    if (warpgroup > 0 && warpgroup < MULTIPLIERS)
        sums.for_each([&](int j, float(&own)[4]) {
            store_shared_quad(place(warpgroup, j), {{own[0], own[1], own[2], own[3]}});
        });
    __syncthreads();
    for (int other = 1; warpgroup == 0 && other < MULTIPLIERS; other++)
        sums.for_each([&](int j, float(&own)[4]) {
            const Quad theirs = shared_quad(place(other, j));
            for (int i = 0; i < 4; i++)
                own[i] += theirs.at[i];
        });
}

template <int COLUMN_UNITS>
DEVICE void store_part(const TrunkGradient &layer, const GradientShare &share, int x, bool has_bias,
                       GradientSums<COLUMN_UNITS> &sums) {
    const int sixteen = share.first_output / 16 + threadIdx.x / WARP % 4;
    if (16 * sixteen >= layer.gradient.channels) return;
    const int units = layer.input.channels / OCTET, row = row_fragments(&layer);
    const int first = share.part * part_fragments(&layer) + sixteen * row;
    sums.for_each([&](int j, float(&own)[4]) {
        int y = j;
        const int unit = share.first_unit + split_off(y, layer.chunk_units);
        const bool is_bias = j == COLUMN_UNITS;
        if (is_bias ? !has_bias : y >= layer.kernel_rows || unit >= units) return;
        const int fragment = is_bias ? row - 1 : (y * layer.kernel_columns + x) * units + unit;
        store_quad<float>(layer.parts, 4 * ((first + fragment) * WARP + threadIdx.x % WARP),
                          {{own[0], own[1], own[2], own[3]}});
    });
}

template <bool KNOWN, bool POOLED, int COLUMN_UNITS>
DEVICE void run_block(const KernelJob &whole, const TrunkGradient &layer) {
    const GradientShare share(layer);
    const int warpgroup = warp_index() / 4, buffer_patches = layer.buffer_patches;
    const bool fetches = warpgroup == MULTIPLIERS, shares_patches = layer.kernel_columns == 1;
    const int x = shares_patches ? 0 : share.first_column + warpgroup;
    const bool multiplies = !fetches && x < layer.kernel_columns;
    const bool has_bias = layer.has_bias && x == 0 && share.first_unit == 0;
    auto input = [&](Place patch, int at) { fetch_input<KNOWN>(layer, share, patch, at); };
    auto gradient = [&](Place patch, int at) {
        fetch_gradient<KNOWN, POOLED>(layer, share, patch, at);
    };

    // The first two warpgroups fill a buffer each. The loss came between X and this level.
    const int first_own =
        warpgroup < 2 ? share.first_patch + warpgroup * buffer_patches : share.end_patch;
    for_each_patch(layer, share, first_own, warpgroup, input);
    begin_level(whole);
    for_each_patch(layer, share, first_own, warpgroup, gradient);

    GradientSums<COLUMN_UNITS> sums = {};
    int buffer = 0;
#pragma unroll 1
    for (int first = share.first_patch; first < share.end_patch; first += buffer_patches) {
        if (first == first_own) await_copies();
        if (fetches) await_batches_but_last();
        __syncthreads();
        if (first == share.first_patch) note_phase(whole, PHASE_FETCHED);
        const int count = min_int(buffer_patches, share.end_patch - first);
        if (POOLED) route_buffer(layer, buffer, count);
        if (fetches) {
            const int spent = buffer ? buffer - 1 : GRADIENT_BUFFERS - 1;
            for_each_patch(layer, share, first + 2 * buffer_patches, spent,
                           [&](Place patch, int at) {
                               input(patch, at);
                               gradient(patch, at);
                           });
            commit_copies();
        } else if (multiplies) {
            multiply_buffer<POOLED>(layer, x, has_bias, buffer, shares_patches ? warpgroup : 0,
                                    count, shares_patches ? MULTIPLIERS : 1, sums);
        }
        buffer = buffer + 1 < GRADIENT_BUFFERS ? buffer + 1 : 0;
    }
    end_arithmetic(whole);
    if (shares_patches) add_shares(warpgroup, sums);
    if (shares_patches ? warpgroup == 0 : multiplies) store_part(layer, share, x, has_bias, sums);
    end_level(whole);
}

// Not a lambda, which would be too long to be inlined, and so to learn its sizes as constants.
template <bool KNOWN> struct LayerRunner {
    const KernelJob &whole;

    template <bool POOLED> DEVICE void run(const TrunkGradient &layer) const {
        if (layer.column_units == 3)
            run_block<KNOWN, POOLED, 3>(whole, layer);
        else if (layer.column_units == 6)
            run_block<KNOWN, POOLED, 6>(whole, layer);
        else
            run_block<KNOWN, POOLED, 12>(whole, layer);
    }

    DEVICE void operator()(const TrunkGradient &layer) const {
        layer.pooled ? run<true>(layer) : run<false>(layer);
    }
};

// A bound on threads is how to cap the registers, so that a dense layer's update fits beside it.
template <typename Layers>
static __global__ void __launch_bounds__(640, 1)
    trunk_gradients(const KernelJob whole, const TrunkJob trunk) {
    if constexpr (HAS_BF16) {
        forget_cached_lines();
        start_block(whole);
        const TrunkGradientJob &job = trunk.gradients;
        Layers::with_gradient(job, layer_of_block(job), LayerRunner<Layers::KNOWN>{whole});
    }
}

const void *trunk_gradient_kernel(int entry) {
    return instance_for<false>(
        entry, [](auto layers) { return (const void *)trunk_gradients<decltype(layers)>; });
}
