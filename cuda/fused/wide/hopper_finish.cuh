// The epilogue of hopper_correlation.cu. wgmma leaves a thread two channels of many pixels, and
// memory wants many channels of one. So a warpgroup rounds its sums and transposes them into a
// staging area, [pixel][64 channels]. Each thread then owns one octet of channels, of every 16th
// output or sparser: it pools or adds, stores 16 bytes, and keeps that octet's moments.
#pragma once

#include "cuda/fused/wide/hopper_tile.cuh"
#include "cuda/fused/wide/limits.cuh"
#include "cuda/fused/wide/tail.cuh"

#if HOPPER_CODE

constexpr int STAGED_PIXEL_BYTES = 2 * TILE_CHANNELS;

// From the staging area's start. Octets change places within a pixel, so that one octet of eight
// pixels lies in eight sets of banks.
DEVICE int staged_offset(int pixel, int octet) {
    return pixel * STAGED_PIXEL_BYTES + 16 * (octet ^ (pixel & 7));
}

template <int FIRST, int END> DEVICE void stage_columns(int at, const WarpgroupSums &sums) {
#pragma unroll
    for (int pixel = FIRST; pixel < END; pixel += 16) {
        uint32_t pairs[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            pairs[i] = pack_bf16(sums.at[pixel / 2 + 2 * i], sums.at[pixel / 2 + 2 * i + 1]);
        store_transposed(at + pixel * STAGED_PIXEL_BYTES, pairs);
    }
}

DEVICE void stage_sums(const CorrelationTiling &tiling, const WarpgroupSums &sums) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32 % WARPGROUP_WARPS;
    const int at =
        tiling.staging_at + staged_offset(lane / 16 * 8 + lane % 8, 2 * warp + lane / 8 % 2);
    stage_columns<0, 64>(at, sums);
    if (tiling.columns > 64) stage_columns<64, 128>(at, sums);
    if (tiling.columns > 128) stage_columns<128, 192>(at, sums);
    if (tiling.columns > 192) stage_columns<192, 224>(at, sums);
    if (tiling.columns > 224) stage_columns<224, 240>(at, sums);
    if (tiling.columns > 240) stage_columns<240, 256>(at, sums);
}

// An output of a tile: the same in every tile, so a block works them out once. After the last come
// places that lie nowhere, to fill up the last round.
struct alignas(PLACE_BYTES) Place {
    uint32_t offset; // in octets, from the tile's first output
    uint32_t coordinates;
    uint32_t staged[2]; // in halves: the staged_offset() of its octet 0, or those of its window
};

template <bool BACKWARD> DEVICE int pool_side(const Problem &problem) {
    return !BACKWARD && problem.finish.pools ? 2 : 1;
}

template <bool BACKWARD> DEVICE void list_places(const CorrelationJob &job) {
    const Box &box = job.tiling.cover.box;
    const int side = pool_side<BACKWARD>(job.problem),
              apart = phase_count(&job.problem.x, BACKWARD);
    if (threadIdx.x >= MAX_BOX_SIDE) return;
    const int image = threadIdx.x % box.images, line = threadIdx.x / box.images;
    const int y = line % (box.height / side), x = line / (box.height / side);
    const int pixel = (x * job.tiling.pitch + y * box.images) * side + image;
    Place place = {0, NOWHERE, {}};
    if (x * side < box.width) {
        place.offset = octet_at(&job.problem.target, image, y * apart, x * apart);
        place.coordinates = pack_coordinates(x * side, y * side, image);
        for (int row = 0; row < 2; row++)
            place.staged[row] = staged_offset(pixel + row * box.images, 0) |
                                staged_offset(pixel + row * box.images + job.tiling.pitch, 0) << 16;
    }
    shared<Place>(job.tiling.places_at + PLACE_BYTES * threadIdx.x) = place;
}

template <bool BACKWARD> struct Finisher {
    static constexpr int AT_ONCE = 4; // outputs in a thread's round, whose loads overlap

    const CorrelationJob &job;
    const Finish &finish;
    int octets; // threads to an output: 2, 4 or 8
    int octet, own_places, place_step, outputs;
    Moments moments;

    DEVICE explicit Finisher(const CorrelationJob &job_) : job(job_), finish(job.problem.finish) {
        const int channels = job.problem.target.channels - first_channel();
        const int side = pool_side<BACKWARD>(job.problem);
        octets = 2;
        while (octets < OCTET && octets * OCTET < channels)
            octets *= 2;
        octet = threadIdx.x % octets;
        own_places = job.tiling.places_at + threadIdx.x % WARPGROUP / octets * PLACE_BYTES;
        place_step = WARPGROUP / octets;
        outputs = octet * OCTET < channels ? box_pixels(job.tiling.cover.box) / (side * side) : 0;
    }

    DEVICE int own_channel() const {
        return first_channel() + octet * OCTET;
    }

    // Of the round that begins with output `first`.
    DEVICE void read_places(int first, Place (&places)[AT_ONCE]) const {
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            places[i] = shared<Place>(own_places + (first + i * place_step) * PLACE_BYTES);
    }

    DEVICE PackedOctet staged(const Place &place, int in_window = 0) const {
        const uint32_t offset = place.staged[in_window / 2] >> in_window % 2 * 16 & 0xFFFF;
        return shared<PackedOctet>(job.tiling.staging_at + (offset ^ 16 * octet));
    }

    DEVICE PackedOctet pooled(const Place &place, uint2 &routes) const {
        PackedOctet best = staged(place), route = {};
#pragma unroll
        for (int in_window = 1; in_window < 4; in_window++) {
            const PackedOctet rival = staged(place, in_window);
#pragma unroll
            for (int i = 0; i < OCTET / 2; i++) {
                const uint32_t wins = greater_halves(rival.pairs[i], best.pairs[i]);
                best.pairs[i] = larger_halves(rival.pairs[i], best.pairs[i]);
                route.pairs[i] = (in_window * 0x10001u & wins) | (route.pairs[i] & ~wins);
            }
        }
        routes = {__byte_perm(route.pairs[0], route.pairs[1], 0x6420),
                  __byte_perm(route.pairs[2], route.pairs[3], 0x6420)};
        return best;
    }

    template <bool POOLS, bool MEASURES> DEVICE void store_plainly(const Destination &destination) {
        const uint32_t first_octet = destination.first_octet + own_channel() / OCTET;
#pragma unroll 1
        for (int first = 0; first < outputs; first += AT_ONCE * place_step) {
            Place places[AT_ONCE];
            PackedOctet values[AT_ONCE];
            uint2 routes[AT_ONCE];
            read_places(first, places);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                values[i] = POOLS ? pooled(places[i], routes[i]) : staged(places[i]);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const uint32_t index = first_octet + places[i].offset, at = places[i].coordinates;
                const bool exists = destination.stored.contain(at);
                if (!BACKWARD)
                    values[i] = finish_forward<MEASURES>(finish, values[i],
                                                         destination.counted.contain(at), moments);
                store_if(exists, job.problem.target.data, index, values[i]);
                if (POOLS) store_if(exists && finish.routes, finish.routes, index, routes[i]);
            }
        }
    }

    // With work that reads from memory. A round's operands are fetched during the round before.
    template <typename Work>
    DEVICE void store_through(const Work &work, const Destination &destination) {
        const uint32_t first_octet = destination.first_octet + own_channel() / OCTET;
        Place places[AT_ONCE];
        typename Work::Operands coming[AT_ONCE];
        auto fetch = [&](int first) {
            read_places(first < outputs ? first : 0, places);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                coming[i] =
                    work.fetch(first < outputs && destination.stored.contain(places[i].coordinates),
                               first_octet + places[i].offset);
        };
        fetch(0);
#pragma unroll 1
        for (int first = 0; first < outputs; first += AT_ONCE * place_step) {
            PackedOctet values[AT_ONCE];
            typename Work::Operands operands[AT_ONCE];
            uint32_t indexes[AT_ONCE];
            bool exists[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                values[i] = staged(places[i]);
                operands[i] = coming[i];
                indexes[i] = first_octet + places[i].offset;
                exists[i] = destination.stored.contain(places[i].coordinates);
            }
            fetch(first + AT_ONCE * place_step);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                store_if(exists[i], job.problem.target.data, indexes[i],
                         work.apply(values[i], operands[i], exists[i], moments));
        }
    }

    // Before the main loop, so that what the epilogue reads is in L2 by then.
    DEVICE void prefetch_operands(const Destination &destination) const {
        if (!finish.addend && !finish.slope.x) return;
#pragma unroll
        for (int output = 0; output < MAX_BOX_SIDE; output += WARPGROUP) {
            const Place place = shared<Place>(job.tiling.places_at +
                                              (output + threadIdx.x % WARPGROUP) * PLACE_BYTES);
            const uint32_t index = destination.first_octet + first_channel() / OCTET + place.offset;
            const void *const operands[] = {finish.addend, finish.slope.x, finish.slope.early};
#pragma unroll
            for (const void *operand : operands)
                if (operand && destination.stored.contain(place.coordinates))
                    prefetch_to_l2(static_cast<const PackedOctet *>(operand) + index);
        }
    }

    DEVICE void store(const Destination &destination) {
        if (outputs == 0) return;
        if (BACKWARD && finish.slope.is_taken)
            with_slope_kind(finish, [&](auto kind) {
                store_through(SlopeOf<decltype(kind)>(finish, own_channel()), destination);
            });
        else if (finish.addend || finish.scale != 1)
            store_through(ScaledSum{finish}, destination);
        else if (!BACKWARD && finish.pools && finish.moments)
            store_plainly<true, true>(destination);
        else if (!BACKWARD && finish.pools)
            store_plainly<true, false>(destination);
        else if (!BACKWARD && finish.moments)
            store_plainly<false, true>(destination);
        else
            store_plainly<false, false>(destination);
    }

    // Of both warpgroups, as the team's part. They meet at a barrier in memory, as racecheck
    // follows that, and loses track of a named meeting in this kernel.
    DEVICE void store_moments(uint32_t barrier) {
        if (BACKWARD && outputs) standardise(finish, own_channel(), moments);
        barrier_arrive(barrier);
        barrier_await(barrier, 0); // the staging area is free
        moments.publish(job.tiling.staging_at, octets);
        barrier_arrive(barrier);
        barrier_await(barrier, 1);
        Moments::store(job.problem, job.tiling.staging_at, octets, first_channel(), own_team());
    }
};

#endif
