// What residual blocks need beside their tails. Resampling is `shortcut pad`:
//
//   out[y, x, c] = in[y stride, x stride, c - channels_before], or 0 where `in` has no such value.
//
// With stride 1 it also adds the rows and columns of uneven padding. Its transpose is its gradient:
// out[y stride, x stride, c] = in[y, x, c + channels_before], and 0 between those pixels. Adding
// joins two terms of a value's gradient.
//
// Maps are [batch, height, width, padded]. A block owns a run of the output's packets, a warp 32
// neighbours among them, and a thread one.
#include "cuda/staged/kernels.h"
#include "cuda/staged/packet.cuh"

template <typename T> static __global__ void resample_kernel(ResampleWork work) {
    constexpr int CHANNELS = PACKET_CHANNELS<T>;
    const Maps &in = work.in, &out = work.out;
    Spot spot = own_spot(out, CHANNELS);
    begin_kernel();
    if (!spot.is_inside) return;
    int y = spot.y * work.stride, x = spot.x * work.stride, c = spot.channel - work.channels_before;
    bool has_pixel = true;
    if (work.is_transposed) {
        y = spot.y / work.stride;
        x = spot.x / work.stride;
        c = spot.channel + work.channels_before;
        has_pixel = y * work.stride == spot.y && x * work.stride == spot.x;
    }
    has_pixel = has_pixel && y < in.shape.height && x < in.shape.width;
    Packet packet = {};
    if ((work.channels_before | in.shape.channels | out.shape.channels) % CHANNELS == 0) {
        if (has_pixel && c >= 0 && c < in.shape.channels && spot.channel < out.shape.channels)
            packet = load_packet(in.data, index_of(in, spot.image, y, x, c) / CHANNELS);
    } else if (has_pixel) {
        Channels<T> values = {};
        FOR_EACH (i, CHANNELS)
            if (c + i >= 0 && c + i < in.shape.channels && spot.channel + i < out.shape.channels)
                values.at[i] =
                    load_one(in.data, sizeof(T) == 2, index_of(in, spot.image, y, x, c + i));
        packet = pack(values);
    }
    store_packet(out.data, index_of(out, spot.image, spot.y, spot.x, spot.channel) / CHANNELS,
                 packet);
}

template <typename T> static __global__ void add_kernel(AddWork work) {
    size_t index = thread_in_grid();
    begin_kernel();
    if (index >= maps_bytes(&work.out) / PACKET_BYTES) return;
    Channels<T> sum = unpack<T>(load_packet(work.terms[0], index));
    add_packet<T>(sum, load_packet(work.terms[1], index));
    store_packet(work.out.data, index, pack(sum));
}

cudaError_t launch_resample(const Lane *lane, const ResampleWork *work) {
    return launch(lane, work->out.bf16 ? resample_kernel<Bf16> : resample_kernel<float>,
                  blocks_over(work->out, packet_channels(&work->out)), 1, *work);
}

cudaError_t launch_add(const Lane *lane, const AddWork *work) {
    return launch(lane, work->out.bf16 ? add_kernel<Bf16> : add_kernel<float>,
                  blocks_for(maps_bytes(&work->out) / PACKET_BYTES), 1, *work);
}
