// Brings a box of a tensor into shared memory. Convolutions then read their taps from it in place,
// so nothing is unrolled into columns, and nothing is fetched once for each tap.
#pragma once

#include "cuda/fused/numbers.cuh"

DEVICE Place tile_origin(const Tiles &tiles, unsigned tile) {
    if (tiles.down * tiles.across == 1) return {(int)tile * tiles.images, 0, 0};
    unsigned row = tile / tiles.across, group = row / tiles.down;
    return {(int)group * tiles.images, (int)(row - group * tiles.down) * tiles.rows.value,
            (int)(tile - row * tiles.across) * tiles.columns.value};
}

DEVICE int box_offset(const SharedBox &box, Place place) {
    return place.image * box.image_pitch + place.y * box.row_pitch + place.x * box.pixel_pitch;
}

// Where a tile's pixel lies in a box. Pixels past the tile's end are lent the first one's place.
DEVICE int pixel_offset(const SharedBox &box, const Tiles &tiles, int pixel) {
    int offset = box_offset(box, place_of(pixel, tiles.rows, tiles.columns));
    return pixel < tiles.pixels ? offset : 0;
}

// Calls visit(line, x, unit) with this thread's first line of a box, and each column and first
// unit that it has there. It has the same in every lines_at_once-th line after that one.
template <typename Visit> DEVICE void for_each_column(const SharedBox &box, Visit visit) {
    const int slots = box.source_columns.value << box.lane_bits;
    int line = threadIdx.x;
    const int own = split_off(line, box.line_threads);
    if (line >= box.lines_at_once) return;
#pragma unroll 1
    for (int first = 0; first < slots; first += box.line_threads.value) {
        const int slot = first + own, unit = slot & ((1 << box.lane_bits) - 1);
        if (slot < slots && unit < box.units) visit(line, slot >> box.lane_bits, unit);
    }
}

DEVICE Place place_in_line(const SharedBox &box, int line, int x) {
    if (box.lines == box.source_rows.value) return {0, line, x};
    const int y = split_off(line, box.source_rows);
    return {line, y, x};
}

// Calls visit(place in the box, first unit) for this thread's share of a box.
template <bool KNOWN, typename Visit>
DEVICE void for_each_pixel(const SharedBox &box, Visit visit) {
    for_each_column(box, [&](int line, int x, int unit) {
        for_range<KNOWN>(box.lines, box.lines_at_once, [&](int first) {
            if (first + box.lines_at_once <= box.lines || first + line < box.lines)
                visit(place_in_line(box, first + line, x), unit);
        });
    });
}

// Starts the copy of the box for the tile at `origin`, from `channel` on, to `at`.
template <typename Instance, typename T = typename Instance::T>
DEVICE void copy_box(const SharedBox &box, Place origin, int channel, int at, bool plain) {
    const PaddedTensor &source = box.source;
    const Place corner = {origin.image, origin.y - box.top, origin.x - box.left};
    const int lanes = 1 << box.lane_bits, units_there = (source.channels - channel) / UNIT<T>;
    for_each_pixel<Instance::KNOWN>(box, [&](Place place, int first_unit) {
        const unsigned index = index_of(source, corner + place, channel + first_unit * UNIT<T>);
        const uint4 *from = reinterpret_cast<uint4 *>(static_cast<T *>(source.values) + index);
        const int to = at + box_offset(box, place) + first_unit * UNIT_BYTES;
        const bool present = contains(source, corner + place);
        for_range<Instance::KNOWN>(box.units, lanes, [&](int unit) {
            if (unit == 0 || unit + lanes <= box.units || first_unit + unit < box.units)
                copy_async<true>(to + unit * UNIT_BYTES, from + unit,
                                 present & (first_unit + unit < units_there), !IS_BF16<T> && plain);
        });
    });
}

// The numbers of a unit whose routes lead to place `p` of the pool window, and zeros for the rest.
template <typename T> DEVICE uint4 routed(uint4 unit, uint2 routes, int p) {
    uint32_t low = routes.x << p, high = routes.y << p;
    if (IS_BF16<T>)
        return {unit.x & spread_top_bits<0x1100>(low), unit.y & spread_top_bits<0x3322>(low),
                unit.z & spread_top_bits<0x1100>(high), unit.w & spread_top_bits<0x3322>(high)};
    return {unit.x & spread_top_bits<0x0000>(low), unit.y & spread_top_bits<0x1111>(low),
            unit.z & spread_top_bits<0x2222>(low), unit.w & spread_top_bits<0x3333>(low)};
}

// As copy_box, for the gradient before a pool. Only the pooled gradient and its routes are in
// memory, a quarter as many numbers; each is written to its window's four places here.
template <typename Instance, typename T = typename Instance::T>
DEVICE void unpool_box(const SharedBox &box, Place origin, int channel, int at) {
    constexpr int IN_FLIGHT = 4;
    const PaddedTensor &source = box.source;
    const int top = origin.y - box.top, left = origin.x - box.left;
    const Place corner = {origin.image, top >> 1, left >> 1};
    for_each_column(box, [&](int line, int column, int unit) {
        const int own_channel = channel + unit * UNIT<T>, x = 2 * column - (left & 1);
        for_range<Instance::KNOWN>(box.lines, IN_FLIGHT * box.lines_at_once, [&](int round) {
            uint4 values[IN_FLIGHT] = {};
            uint2 routes[IN_FLIGHT] = {};
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                const int first = round + i * box.lines_at_once;
                if (first >= box.lines) break;
                const Place place = corner + place_in_line(box, first + line, column);
                if (!((first + line < box.lines) & contains(source, place) &
                      (own_channel < source.channels)))
                    continue;
                const unsigned index = index_of(source, place, own_channel);
                values[i] = __ldcg((const uint4 *)(static_cast<T *>(source.values) + index));
                if (IS_BF16<T>)
                    routes[i] = __ldcg((const uint2 *)(box.routes + index));
                else
                    routes[i].x = __ldcg((const uint32_t *)(box.routes + index));
            }
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                const int first = round + i * box.lines_at_once;
                if (first >= box.lines || first + line >= box.lines) break;
                const Place place = place_in_line(box, first + line, column);
                const int y = 2 * place.y - (top & 1);
                const int to = at + box_offset(box, {place.image, y, x}) + unit * UNIT_BYTES;
#pragma unroll
                for (int p = 0; p < 4; p++) {
                    const uint4 own = routed<T>(values[i], routes[i], p);
                    if (((unsigned)(y + p / 2) < (unsigned)box.rows) &
                        ((unsigned)(x + p % 2) < (unsigned)box.columns))
                        shared<uint4>(to + p / 2 * box.row_pitch + p % 2 * box.pixel_pitch) = own;
                }
            }
        });
    });
}
