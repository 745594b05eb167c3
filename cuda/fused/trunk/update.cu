// Adds up the parts that gradients.cu leaves, in a fixed order, updates the trunk's parameters, and
// writes each weight's bf16 copies: w = update_weight(w, sum over parts of g).
//
// A part is fragments, each a warp's 16 outputs by 8 inputs as the tensor cores leave them.
//
// A block owns one to four fragments of one layer. A warp owns every second, fourth or eighth part
// of a fragment, and a thread a quad of each. Then a thread owns one or two parameters.
#include "cuda/fused/optimizer.cuh"
#include "cuda/fused/overlap.cuh"
#include "cuda/fused/trunk/job.h"
#include "cuda/fused/warpgroup.cuh"

enum { THREADS = TRUNK_UPDATE_WARPS * WARP, FRAGMENT_NUMBERS = 4 * WARP };

struct Parameter {
    int index;                         // among the layer's, or -1 for none
    int forward_index, backward_index; // in the tiled copies
    float weight, slots[2];
};

// Number `item` of a fragment: 8 neighbouring threads have neighbouring weights.
DEVICE Parameter load_parameter(const TrunkUpdate &layer, int fragment, int item) {
    const Parameters &parameters = layer.parameters;
    const int row_length = layer.taps * layer.input_units.value * OCTET;
    int sixteen = fragment;
    const int row = split_off(sixteen, layer.row_fragments) * OCTET + item % OCTET;
    const int output = 16 * sixteen + item / OCTET;
    Parameter own = {-1, 0, 0, 0, {}};
    if (fragment >= layer.fragments || output >= layer.outputs) return own;
    if (row < row_length) {
        int tap = row / OCTET;
        const int input = split_off(tap, layer.input_units) * OCTET + row % OCTET;
        own.index = output * row_length + row;
        own.forward_index = tiled_index(&layer.forward, tap, input, output);
        own.backward_index = tiled_index(&layer.backward, layer.taps - 1 - tap, output, input);
    } else if (row == row_length) {
        own.index = parameters.weight_count + output;
    } else {
        return own;
    }
    own.weight = __ldcg(parameters.master + own.index);
    for (int slot = 0; slot < 2; slot++)
        if (parameters.slots[slot]) own.slots[slot] = __ldcg(parameters.slots[slot] + own.index);
    return own;
}

DEVICE void store_parameter(const TrunkUpdate &layer, const Parameter &own) {
    const Parameters &parameters = layer.parameters;
    parameters.master[own.index] = own.weight;
    for (int slot = 0; slot < 2; slot++)
        if (parameters.slots[slot]) parameters.slots[slot][own.index] = own.slots[slot];
    const uint16_t rounded = (uint16_t)pack_bf16(own.weight, 0);
    static_cast<uint16_t *>(parameters.rounded)[own.index] = rounded;
    if (own.index >= parameters.weight_count) return;
    if (layer.forward.values) layer.forward.values[own.forward_index] = rounded;
    if (layer.backward.values) layer.backward.values[own.backward_index] = rounded;
}

// A thread's quad in each of its parts of a fragment.
struct OwnParts {
    const float *first;
    unsigned next;
    int count;

    DEVICE OwnParts(const TrunkUpdate &layer, int fragment, int sharer) {
        const unsigned part_numbers = layer.fragments * FRAGMENT_NUMBERS;
        first = layer.parts +
                (sharer * part_numbers + fragment * FRAGMENT_NUMBERS + threadIdx.x % WARP * 4);
        next = part_numbers << layer.sharer_bits;
        const int left = layer.part_count - sharer + (1 << layer.sharer_bits) - 1;
        count = fragment < layer.fragments ? left >> layer.sharer_bits : 0;
    }

    DEVICE Quad sum() const {
        Quad parts[UPDATE_IN_FLIGHT] = {};
#pragma unroll
        for (int i = 0; i < UPDATE_IN_FLIGHT; i++)
            if (i < count) parts[i] = load_quad<float>(first, i * next);
        __syncwarp(); // keeps all the loads ahead of the first addition
        for (int i = 1; i < UPDATE_IN_FLIGHT; i++)
            parts[0] += parts[i];
        return parts[0];
    }
};

static __global__ void __launch_bounds__(THREADS, 3)
    trunk_update(const KernelJob whole, const TrunkJob trunk) {
    if constexpr (HAS_BF16) {
        const TrunkUpdateJob &job = trunk.update;
        const int which = layer_of_block(job);
        const TrunkUpdate &layer = job.layers[which];
        const int warp = threadIdx.x / WARP, sharers = 1 << layer.sharer_bits;
        const int fragments = TRUNK_UPDATE_WARPS >> layer.sharer_bits;
        const int first = (blockIdx.x - job.first_blocks[which]) * fragments;
        const int item = threadIdx.x % FRAGMENT_NUMBERS;
        auto fragment_of = [&](int i) { return 2 * i + (int)threadIdx.x / FRAGMENT_NUMBERS; };

        const GroupStep step = layer.step ? load_step(layer.step) : GroupStep{};
        Parameter own[2];
#pragma unroll
        for (int i = 0; i < 2; i++)
            own[i] = load_parameter(
                layer, fragment_of(i) < fragments ? first + fragment_of(i) : layer.fragments, item);
        const OwnParts parts(layer, first + (warp >> layer.sharer_bits), warp & (sharers - 1));
        begin_level(whole);
        store_shared_quad(16 * threadIdx.x, parts.sum());
        __syncthreads();
        end_arithmetic(whole);

        const int output = item / OCTET, column = item % OCTET;
        const int row = layer.paired_rows ? output / 2 + output % 2 * 8 : output;
        const int within = 16 * (row % 8 * 4 + column / 2) + 4 * (row / 8 * 2 + column % 2);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            if (own[i].index < 0) continue;
            float gradient = 0;
#pragma unroll
            for (int sharer = 0; sharer < TRUNK_UPDATE_WARPS; sharer++)
                if (sharer < sharers)
                    gradient +=
                        shared<float>((fragment_of(i) * sharers + sharer) * 16 * WARP + within);
            if (step.learns)
                own[i].weight =
                    update_weight(layer.optimizer.rule, &layer.optimizer, &step.rate, own[i].weight,
                                  gradient, &own[i].slots[0], &own[i].slots[1]);
            store_parameter(layer, own[i]);
        }
        end_level(whole);
    }
}

const void *trunk_update_kernel(void) {
    return (const void *)trunk_update;
}
