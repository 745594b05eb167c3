// From stored bytes to the first maps of a step: shifted, mirrored, cut and scaled as
// model/sample.h says. Each output pixel holds the whole patch that the first product would read
// there, as channels in (channel, row, column) order:
//
//   out[image, y, x, (c, i, j)] = input[c, y stride - pad_top + i, x stride - pad_left + j]
//
// The bytes are [images, channels, height, width]. Where patches overlap, a block owns a band of
// one image's rows and works each input out once, in a tile; a thread then owns one packet at some
// of the band's pixels, and a warp's packets are neighbours in memory. Otherwise a block owns a run
// of the output, a warp 128 neighbouring values in it, and a thread four.
#include "cuda/staged/tile.cuh"

template <typename T> static __global__ void tiled_input_kernel(InputWork work) {
    constexpr int CHANNELS = PACKET_CHANNELS<T>;
    int packets = work.out.padded / CHANNELS, rows = BLOCK_THREADS / packets;
    int row = threadIdx.x / packets, packet = threadIdx.x % packets;
    Band band = load_band(work);
    if (row >= rows) return;
    int offsets[CHANNELS], taps = work.out.shape.channels - packet * CHANNELS;
    FOR_EACH (i, CHANNELS)
        offsets[i] = band.offsets[packet * CHANNELS + i];
    for (int pixel = row; pixel < band.pixels; pixel += rows) {
        const float *patch = patch_at(work, band, pixel);
        Channels<T> values;
        FOR_EACH (i, CHANNELS)
            values.at[i] = i < taps ? patch[offsets[i]] : 0;
        store_packet(work.out.data, (band.first_pixel + pixel) * packets + packet, pack(values));
    }
}

static __global__ void input_kernel(InputWork work) {
    const Footprint &patch = work.patch;
    const Shape shape = work.transform.shape;
    Spot spot = own_spot(work.out, 4);
    bool is_first = spot.is_inside && spot.y + spot.x + spot.channel == 0;
    begin_kernel();
    OwnSample own = take_sample(work, spot.image, is_first);
    if (!spot.is_inside) return;
    Quad quad = {};
    FOR_EACH (i, 4) {
        int tap = spot.channel + i, row = tap / patch.width;
        int y = spot.y * patch.stride - patch.pad_top + row % patch.height;
        int x = spot.x * patch.stride - patch.pad_left + tap % patch.width;
        bool is_in_image = y >= 0 && y < shape.height && x >= 0 && x < shape.width;
        if (!own.is_blank && tap < work.out.shape.channels && is_in_image)
            quad.at[i] =
                sample_input(&work.transform, own.pixels, &own.sample, row / patch.height, y, x);
    }
    store_quad(work.out.data, work.out.bf16,
               index_of(work.out, spot.image, spot.y, spot.x, spot.channel) / 4, quad);
}

cudaError_t launch_input(const Lane *lane, const InputWork *work) {
    if (!work->band_rows) return launch(lane, input_kernel, blocks_over(work->out, 4), 1, *work);
    auto kernel = work->out.bf16 ? tiled_input_kernel<Bf16> : tiled_input_kernel<float>;
    return launch_on_bands(lane, kernel, *work, *work);
}

cudaError_t kernels_capability(int *capability) {
    cudaFuncAttributes code = {};
    cudaError_t status = cudaFuncGetAttributes(&code, reinterpret_cast<void *>(input_kernel));
    *capability = code.ptxVersion;
    return status;
}
