// Turns a patch's dY into the first operand of gradients.cu's products.
#pragma once

#include "cuda/fused/trunk/patches.cuh"

// Which 16 of the block's n this warp owns. Warps beyond the layer's n repeat the others' work.
DEVICE int own_sixteen(const TrunkGradient &layer) {
    return threadIdx.x / WARP & (patch_sixteens(&layer) - 1);
}

// A warp's A for one patch. Each step of K is two of its rows, or if pooled every second row.
template <int STEPS> struct PatchGradient { uint32_t steps[STEPS][4], places; };

DEVICE PatchGradient<4> load_plain(const TrunkGradient &layer, int at) {
    const int lane = threadIdx.x % WARP, unit = 2 * own_sixteen(layer) + lane / 8 % 2;
    const int site_bytes = UNIT_BYTES << layer.output_unit_bits;
    at += swizzled((lane / 16 * 8 + lane % 8) * site_bytes + unit * UNIT_BYTES, site_bytes);
    PatchGradient<4> a;
#pragma unroll
    for (int i = 0; i < 4; i++)
        load_matrices<true>(a.steps[i], at + i * 16 * site_bytes);
    return a;
}

// Where this warp's sparse A for a buffer's patch waits: each step, and then the places.
DEVICE int routed_at(const TrunkGradient &layer, int patch) {
    return (patch * patch_sixteens(&layer) + own_sixteen(layer)) * ROUTED_BYTES;
}

DEVICE PatchGradient<2> load_routed(const TrunkGradient &layer, int patch) {
    const int lane = threadIdx.x % WARP, at = routed_at(layer, patch);
    const uint4 upper = shared<uint4>(at + 16 * lane),
                lower = shared<uint4>(at + 16 * (WARP + lane));
    return {{{upper.x, upper.y, upper.z, upper.w}, {lower.x, lower.y, lower.z, lower.w}},
            shared<uint32_t>(at + 32 * WARP + 4 * lane)};
}

// Each two of eight windows make a nibble: the first's column, and 2 + the second's. Bit 6 of five
// times a route says that it leads to the right.
DEVICE uint32_t places_of(const uint32_t (&routes)[4]) {
    uint32_t bytes[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const uint32_t columns =
            (routes[2 * i] * 5 >> 6 & 0x01010101u) | (routes[2 * i + 1] * 5 >> 2 & 0x10101010u);
        bytes[i] = columns + (columns >> 14);
    }
    return __byte_perm(bytes[0], bytes[1], 0x5140) | 0x88888888u;
}

// Makes a sparse A from the pooled patch at `at`, once for all the kernel's columns. A lane has two
// neighbouring n. With t = lane % 4, it has the values of windows 2 t, 2 t + 1, 2 t + 8 and
// 2 t + 9, and gives the places of the eight from 8 t on.
DEVICE void route_patch(const TrunkGradient &layer, int patch, int at) {
    const int lane = threadIdx.x % WARP, unit = 2 * own_sixteen(layer),
              to = routed_at(layer, patch);
    const int route_bytes = OCTET << layer.output_unit_bits, site_bytes = 2 * route_bytes;
    auto routes_of = [&](int window) {
        return at + swizzled(layer.routes_at + window * route_bytes + unit * OCTET, route_bytes);
    };
    uint32_t routes[4], eight_routes[4]; // bytes: a window's two n, and then the next window's
    load_matrices<true>(routes, routes_of(lane % 16));
    load_matrices<true>(eight_routes, routes_of(lane / 2 % 2 * 8 + lane / 8 * 2 + lane % 2));
    const int own = lane % 4 * 2 * site_bytes + unit * UNIT_BYTES + lane / 4 * 4;
    uint32_t values[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        values[i] = shared<uint32_t>(at + swizzled(own + i % 2 * site_bytes, site_bytes) +
                                     i / 2 * 8 * site_bytes);
#pragma unroll
    for (int row = 0; row < 2; row++) {
        // A route has one bit at most, so in this multiple its top bit says that it is in the row.
        const uint32_t early = routes[0] * (row ? 12 : 3), late = routes[1] * (row ? 12 : 3);
        shared<uint4>(to + 16 * (row * WARP + lane)) = {
            __byte_perm(values[0], values[1], 0x5410) & spread_top_bits<0x2200>(early),
            __byte_perm(values[0], values[1], 0x7632) & spread_top_bits<0x3311>(early),
            __byte_perm(values[2], values[3], 0x5410) & spread_top_bits<0x2200>(late),
            __byte_perm(values[2], values[3], 0x7632) & spread_top_bits<0x3311>(late)};
    }
    shared<uint32_t>(to + 32 * WARP + 4 * lane) = places_of(eight_routes);
}

// By the whole block.
DEVICE void route_buffer(const TrunkGradient &layer, int buffer, int count) {
    const int bits = layer.output_unit_bits - 1;
#pragma unroll 1
    for (int patch = warp_index() >> bits; patch < count; patch += GRADIENT_THREADS / WARP >> bits)
        route_patch(layer, patch, patch_at(layer, buffer, patch));
    __syncthreads();
}
