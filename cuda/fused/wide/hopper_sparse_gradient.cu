// The weights' gradient of a 3x3 convolution behind a 2x2 max-pool, on Hopper's sparse tensor
// cores. It reads the pooled gradient and the routes, and the unpooled gradient never has to exist.
//
// Along a row of the map, each pair of pixels lies in one window, so at most one of the two has a
// gradient. That fits the 2:4 pattern, and a product takes 32 pixels in the time of 16:
//
//   sums[64 target channels, 3 taps] += pooled[64, 16 windows] * source[32 pixels, 3 taps]
//
// once for each of a window's two rows. The route's column picks the pixel of the pair, and the
// value is zeroed where the route's row is the other one.
//
// A stage holds the source as [image][row][column], with its halo, and then the windows and their
// routes. Every tap is that one copy, shifted. Rows are padded to eights of pixels, whose windows
// are zeros. Blocks, warpgroups and warps own what they do in hopper_gradient.cu; a thread brings
// two neighbouring channels of four windows.
#include "cuda/fused/wide/hopper_part.cuh"
#include "cuda/fused/wide/tensor_map.h"

namespace {

template <int CHUNK> struct SparseLoop;

#if HOPPER_CODE

constexpr int WINDOW_BYTES = 2 * TILE_CHANNELS, ROUTE_BYTES = TILE_CHANNELS;

template <int ROW_BYTES> DEVICE int swizzled(int at) {
    return at ^ (at >> 3 & (ROW_BYTES - 16));
}

// 16 windows as wgmma's first operand, for each of their two rows.
struct Windows {
    SparseOperand row; // the upper one at first
    uint32_t both_rows[4];

    // A thread's windows are pairs, at `values` and `more_values`. Lane i names window i's routes.
    DEVICE Windows(int values, int more_values, int routes_at) {
        uint32_t routes[4]; // bytes: the first window's two channels, then the second's
        load_matrices<true>(routes, swizzled<ROUTE_BYTES>(routes_at));
        row.places = places_of(routes[0], routes[1]);
#pragma unroll
        for (int pair = 0; pair < 2; pair++) {
            const int at = swizzled<WINDOW_BYTES>(pair ? more_values : values);
            const uint32_t first = shared<uint32_t>(at),
                           second = shared<uint32_t>((at ^ 16) + WINDOW_BYTES);
            both_rows[2 * pair] = __byte_perm(first, second, 0x5410);
            both_rows[2 * pair + 1] = __byte_perm(first, second, 0x7632);
            const uint32_t is_lower = routes[pair] << 6;
            row.values[2 * pair] = both_rows[2 * pair] & ~spread_top_bits<0x2200>(is_lower);
            row.values[2 * pair + 1] = both_rows[2 * pair + 1] & ~spread_top_bits<0x3311>(is_lower);
        }
    }

    // Beside the widest sums there are registers for only one row's operand. The second product
    // then waits for the first, while the other warpgroups keep the tensor cores busy.
    template <int COLUMNS>
    DEVICE void multiply(Operand source, int row_bytes, WarpgroupSums &sums) {
        constexpr int AT_ONCE = COLUMNS < SHARED_TAPS * TILE_CHANNELS ? 2 : 1;
#pragma unroll 1
        for (int rows = 0; rows < 2; rows += AT_ONCE, source = source + row_bytes) {
            SparseOperand lower = other_row();
            pin(row);
            if (AT_ONCE == 2) pin(lower);
            begin_products();
            multiply_sparse_async<COLUMNS>(sums, row, source.bits());
            if (AT_ONCE == 2)
                multiply_sparse_async<COLUMNS>(sums, lower, (source + row_bytes).bits());
            commit_products();
            await_products<0>();
            pin(row);
            row = other_row();
        }
    }

    DEVICE SparseOperand other_row() const {
        SparseOperand other = row;
#pragma unroll
        for (int i = 0; i < 4; i++)
            other.values[i] ^= both_rows[i];
        return other;
    }

    // A pair of windows is a nibble: the first's column, and 2 + the second's. The four lanes of a
    // row pool theirs; until then the later eight windows borrow the nibbles' constant bits.
    static DEVICE uint32_t places_of(uint32_t routes, uint32_t later_routes) {
        const uint32_t columns = (routes & 0x01010101u) | (later_routes & 0x01010101u) << 1;
        uint32_t nibbles = __byte_perm(columns | columns >> 14, 0, 0x4140) << threadIdx.x % 4 * 4;
        nibbles |= __shfl_xor_sync(~0u, nibbles, 1);
        nibbles |= __shfl_xor_sync(~0u, nibbles, 2);
        return (nibbles >> threadIdx.x % 2 & 0x55555555u) | 0x88888888u;
    }
};

// A product takes four runs of eight pixels: side by side if the box has one image, else one from
// each of its four images.
template <int CHUNK> struct SparseLoop {
    static constexpr int PIXEL_BYTES = 2 * CHUNK;

    const GradientJob &job;
    const GradientTiling &tiling = job.tiling;
    const Box &box = tiling.cover.box;
    const int columns = box.images == 1 ? 32 : 8, row_bytes = box.width * PIXEL_BYTES;
    const int run_pixels = box.images == 1 ? 8 : box.width * (box.height + 2);
    const int run_windows = box.images == 1 ? 4 : box.width * box.height / 4;
    const int routes_offset = tiling.copy_bytes + tiling.target_bytes;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32 % WARPGROUP_WARPS;
    const int own_values =
        tiling.copy_bytes + window(lane % 4 * 2) * WINDOW_BYTES + 32 * warp + lane / 4 * 4;
    const int own_routes = routes_offset + window(lane % 16) * ROUTE_BYTES + 16 * warp;
    const int target_channel = Share(tiling).channel;
    const int source_channel = Share(tiling).first_strip / BLOCK_STRIPS * CHUNK;
    const Operand sources;

    DEVICE SparseLoop(const GradientJob &job_, int warpgroup)
        : job(job_),
          sources(Operand(PIXEL_BYTES, PIXEL_BYTES, run_pixels) + warpgroup * row_bytes) {}

    DEVICE int window(int number) const {
        return number / 4 * run_windows + number % 4;
    }

    static DEVICE int kept_stages(const GradientTiling &) {
        return 0;
    }

    static DEVICE int copier_count(const GradientTiling &) {
        return 1;
    }

    DEVICE void copy(const Corner &corner, const Ring &ring) const {
        const uint32_t barrier = ring.begin_filling(routes_offset + tiling.target_bytes / 2);
        copy_box(ring.at(), job.source,
                 {source_channel, -job.problem.x.pad, corner.top - job.problem.y.pad, corner.image},
                 barrier);
        copy_box(ring.at() + tiling.copy_bytes, job.target,
                 {target_channel, 0, corner.top / 2, corner.image}, barrier);
        copy_box(ring.at() + routes_offset, job.routes,
                 {target_channel / 2, 0, corner.top / 2, corner.image}, barrier);
    }

    DEVICE void multiply(const Corner &corner, int at, int, WarpgroupSums &sums) const {
        Operand source = sources + at;
        int values = at + own_values, routes = at + own_routes;
        const int rows = uniform(min_int(box.height, job.problem.y.targets - corner.top));
#pragma unroll 1
        for (int row = 0; row < rows; row += 2, source = source + row_bytes)
#pragma unroll 1
            for (int column = 0; column < box.width; column += columns) {
                Windows windows(values, values + window(8) * WINDOW_BYTES, routes);
                windows.multiply<SHARED_TAPS * CHUNK>(source, row_bytes, sums);
                source = source + columns * PIXEL_BYTES;
                values += columns / 2 * WINDOW_BYTES;
                routes += columns / 2 * ROUTE_BYTES;
            }
    }

    static DEVICE int channel_of(int row, int half) {
        return 2 * row + half;
    }
};

#endif

} // namespace

cudaError_t launch_hopper_sparse_gradient(const Queue *queue, const Problem *problem,
                                          const GradientTiling *tiling, float *parts) {
    GradientJob job = {{}, {}, {}, *problem, *tiling, parts};
    const Box box = tiling->cover.box, windows = {box.width / 2, box.height / 2, box.images};
    const Box sources = {problem->x.sources, problem->y.sources, problem->batch};
    const Box pooled = {problem->x.targets / 2, problem->y.targets / 2, problem->batch};
    const View &target = problem->target; // two routes are copied as one value
    const View routes = {problem->finish.routes, target.channels / 2, target.image_step / 2,
                         target.row_step / 2, target.pixel_step / 2};
    cudaError_t code = map_images(&job.source, &problem->source, sources,
                                  {box.width, box.height + 2, box.images}, tiling->chunk);
    if (code == cudaSuccess)
        code = map_images(&job.target, &target, pooled, windows, TILE_CHANNELS);
    if (code == cudaSuccess)
        code = map_images(&job.routes, &routes, pooled, windows, TILE_CHANNELS / 2);
    if (code != cudaSuccess) return code;
    return launch_parts<SparseLoop, 32>(queue, job);
}
