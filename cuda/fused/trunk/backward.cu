// The trunk's input gradients in one kernel. For each layer, from the last,
//
//   dX[pixel][c] = gate(sum over taps and n of dY[pixel - tap][n] W[n][tap][c])
//
// which is a convolution with the kernel turned half round. dY is one image's, [height, width,
// outputs], and dX, spread out by its routes if it was pooled, is the next dY. Each dX also goes to
// global memory, for the weight gradients.
//
// A block owns an image, or in a small batch a band of its rows, and holds the layers' weights. A
// warpgroup owns a tile of 64 pixels by 32 or 64 of c, a warp 16 of those pixels, and a thread a
// unit of each 32 c for two of them.
#include "cuda/fused/trunk/convolve.cuh"

DEVICE void unpool_source(const ImageMap &source, const Planes &planes, Divisor plane_count,
                          Rows rows) {
    for_each_source_unit(source, rows, plane_count, [&](Pixel window, int unit) {
        const unsigned index = map_index(source, window, unit * OCTET);
        uint4 values = {};
        uint2 routes = {};
        if (unit * OCTET < source.channels) {
            values = __ldcg(reinterpret_cast<const uint4 *>(source.values + index));
            routes = __ldcg(reinterpret_cast<const uint2 *>(source.routes + index));
        }
        unpool_unit(planes, unit, window, values, routes);
    });
}

template <bool KNOWN, int COLUMN_UNITS>
DEVICE void gradient_tile(const ImagePass &pass, const Tile &tile) {
    constexpr int GROUPS = COLUMN_UNITS / 4;
    const ImageMap &results = pass.results;
    float sums[COLUMN_UNITS][4] = {};
    start_convolving<KNOWN>(pass, tile, sums);
    auto for_each_unit = [&](auto visit) {
#pragma unroll
        for (int half = 0; half < 2; half++)
#pragma unroll
            for (int group = 0; group < GROUPS; group++) {
                const Pixel pixel = tile.own_pixel(pass, half);
                if (tile.has(results, pixel)) visit(half, group, pixel, tile.own_channel(group));
            }
    };
    uint2 routes[2][GROUPS] = {}; // they travel while the tile is multiplied
    if (pass.gated || (results.pooled && pass.out.planes))
        for_each_unit([&](int half, int group, Pixel pixel, int channel) {
            if (channel >= results.channels) return;
            const uint8_t *from = results.routes + map_index(results, pixel, channel);
            routes[half][group] = __ldcg(reinterpret_cast<const uint2 *>(from));
        });
    await_products(sums);

    const float scale = pass.dropout ? pass.scale : 1;
    for_each_unit([&](int half, int group, Pixel pixel, int channel) {
        auto pair = [&](int i) {
            return pack_bf16(unit_sum(sums, group, half, 2 * i) * scale,
                             unit_sum(sums, group, half, 2 * i + 1) * scale);
        };
        uint4 unit = {pair(0), pair(1), pair(2), pair(3)};
        if (pass.gated) unit = routed<Bf16>(unit, routes[half][group], 0);
        if (channel < results.channels)
            *reinterpret_cast<uint4 *>(results.values + map_index(results, pixel, channel)) = unit;
        if (channel >= pass.out.planes * OCTET) return;
        if (results.pooled)
            unpool_unit(pass.out, channel / OCTET, pixel, unit, routes[half][group]);
        else
            shared<uint4>(plane_offset(pass.out, channel / OCTET, pixel)) = unit;
    });
}

template <typename Layers>
static __global__ void __launch_bounds__(CONVOLVE_THREADS, 1)
    trunk_backward(const KernelJob whole, const TrunkJob trunk) {
    if constexpr (HAS_BF16) {
        const ConvolveJob &job = trunk.convolve;
        prepare_block<Layers>(job);
        fetch_weights<Layers>(job, 0);
        Layers::with_source(job,
                            [](auto, const Planes &planes, auto...) { clear_borders(planes); });
        begin_level(whole);
        Layers::with_source(
            job, [](const ImageMap &source, const Planes &planes, Divisor count, Rows rows) {
                if (source.pooled)
                    unpool_source(source, planes, count, rows);
                else
                    fetch_source(source, planes, count, rows);
            });
        run_passes<Layers>(whole, job, [](const ImagePass &pass, const Tile &tile) {
            if (!has_wide_tiles(pass))
                gradient_tile<Layers::KNOWN, 4>(pass, tile);
            else
                gradient_tile<Layers::KNOWN, 8>(pass, tile);
        });
    }
}

const void *trunk_backward_kernel(int entry) {
    return instance_for<true>(
        entry, [](auto layers) { return (const void *)trunk_backward<decltype(layers)>; });
}
