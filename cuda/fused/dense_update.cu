// The weight gradients of bf16 dense layers and their updates, in which the gradient never reaches
// memory:
//
//   W[n][c] = update_weight(W[n][c], sum over images of dY[image][n] X[image][c])
//
// X is [batch, inputs], dY [batch, outputs]. The optimiser's state is most of the traffic, so it is
// asked for early, into registers: while the level before still runs, if this kernel leads.
//
// A block owns 64 n by 64 c of one layer, and a warpgroup the sums of 32 of those c. A thread owns
// the same quad of c in four rows of the state.
#include "cuda/fused/kernels.h"
#include "cuda/fused/optimizer.cuh"
#include "cuda/fused/overlap.cuh"
#include "cuda/fused/warpgroup.cuh"

enum {
    ROW_UNITS = DENSE_TILE / OCTET,
    ROW_QUADS = DENSE_TILE / 4,
    ROWS_AT_ONCE = DENSE_THREADS / ROW_QUADS,
    OWN_QUADS = DENSE_TILE / ROWS_AT_ONCE,
    ROW_BYTES = ROW_UNITS * UNIT_BYTES,
    // Shared memory is ones and the step; and then dY and X, each [image][64], or the sums.
    STEP_AT = BLOCK_BYTES,
    OPERANDS_AT = DENSE_HEADER_BYTES,
};

DEVICE int input_offset(int images) {
    return OPERANDS_AT + round_up(images, 16) * ROW_BYTES;
}

DEVICE void fetch_operand(const PaddedTensor &tensor, int first_channel, int at) {
    constexpr int AT_ONCE = DENSE_THREADS / ROW_UNITS;
    const int unit = threadIdx.x % ROW_UNITS, channel = first_channel + unit * OCTET;
    const int present = channel < tensor.channels ? tensor.images : 0;
    int image = threadIdx.x / ROW_UNITS;
    const Bf16 *from = static_cast<const Bf16 *>(tensor.values) + image * tensor.channels + channel;
    at += swizzled(threadIdx.x * UNIT_BYTES, ROW_BYTES) - image * ROW_BYTES;
#pragma unroll 1
    for (; image < round_up(tensor.images, 16); image += AT_ONCE, from += AT_ONCE * tensor.channels)
        copy_async(at + image * ROW_BYTES, (const uint4 *)from, image < present, false);
}

// dY' B over the batch. B moves on by `b_step` with each 16 images.
DEVICE void multiply_batch(int images, Blocks b, int b_step, float (&sums)[4][4]) {
    Blocks a(OPERANDS_AT, 8 * ROW_BYTES, 0, true);
    for (int i = 0; i < 16; i++)
        sums[i / 4][i % 4] = 0;
#pragma unroll 1
    for (int first = 0; first < images; first += 16, a = a + 16 * ROW_BYTES, b = b + b_step) {
        begin_products(sums);
        start_product<true>(sums, a, b);
        end_products();
    }
    await_products(sums);
}

// Leaves the block's sums in the operands' place, [n][c], with each n's bias gradient after its
// row.
DEVICE void multiply_block(int images, bool has_bias) {
    const int warp = warp_index(), lane = threadIdx.x % WARP;
    const int first_unit = warp / 4 * (ROW_UNITS / 2);
    const int input_at = input_offset(images) + first_unit * UNIT_BYTES;
    float sums[4][4] = {}, biases[2];
#pragma unroll 1 // so that both products have the same registers
    for (int by_input = !has_bias; by_input < 2; by_input++) {
        biases[0] = sums[0][0];
        biases[1] = sums[0][2];
        const Blocks b = by_input ? Blocks(input_at, 8 * ROW_BYTES, 0, true) : Blocks(0, 0, 0);
        multiply_batch(images, b, by_input * 16 * ROW_BYTES, sums);
    }
    __syncthreads();
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const int at = OPERANDS_AT + (warp % 4 * 16 + 8 * half + lane / 4) * DENSE_SUMS_PITCH;
#pragma unroll
        for (int j = 0; j < 4; j++)
            shared<float2>(at + 4 * ((first_unit + j) * OCTET + lane % 4 * 2)) = {
                sums[j][2 * half], sums[j][2 * half + 1]};
        if (threadIdx.x < WARPGROUP && lane % 4 == 0)
            shared<float>(at + 4 * DENSE_TILE) = biases[half];
    }
}

DEVICE void update_biases(const DenseUpdate &layer, const GroupRate &rate, int first_output) {
    const int row = 4 * threadIdx.x, index = layer.parameters.weight_count + first_output + row;
    if (row >= DENSE_TILE || first_output + row >= layer.gradient.channels) return;
    Quad gradient;
    for (int i = 0; i < 4; i++)
        gradient.at[i] = shared<float>(OPERANDS_AT + (row + i) * DENSE_SUMS_PITCH + 4 * DENSE_TILE);
    update_quad(layer.parameters, layer.optimizer, rate, index, load_state(layer.parameters, index),
                gradient);
}

// A thread's quads of the state. No layer of the launch has more than SLOTS slots.
template <int SLOTS> struct OwnQuads {
    unsigned first, next; // among the parameters: the first, and from one to the next
    int count;
    QuadState states[OWN_QUADS];

    // A quad that the layer lacks is read from elsewhere: a test would cost registers.
    DEVICE void load(const Parameters &parameters) {
#pragma unroll
        for (int i = 0; i < OWN_QUADS; i++) {
            const unsigned index = i < count ? first + i * next : 0;
            states[i].weights = load_quad<float>(parameters.master, index);
            for (int slot = 0; slot < SLOTS; slot++) {
                const float *values = parameters.slots[slot];
                states[i].slots[slot] =
                    load_quad<float>(values ? values : parameters.master, index);
            }
        }
    }

    template <Rule RULE> DEVICE void update(const DenseUpdate &layer, const GroupRate &rate) {
        constexpr int USED =
            RULE == RULE_SGD ? 0 : 1 + (RULE == RULE_ADAM || RULE == RULE_ADADELTA);
        const int sums_at =
            OPERANDS_AT + threadIdx.x / ROW_QUADS * DENSE_SUMS_PITCH + threadIdx.x % ROW_QUADS * 16;
#pragma unroll
        for (int i = 0; USED <= SLOTS && i < OWN_QUADS; i++) {
            if (i >= count) break;
            apply_rule<RULE>(layer.optimizer, rate, states[i],
                             shared_quad(sums_at + i * ROWS_AT_ONCE * DENSE_SUMS_PITCH));
            store_quad<float>(layer.parameters.master, first + i * next, states[i].weights);
            for (int slot = 0; slot < USED; slot++)
                store_quad<float>(layer.parameters.slots[slot], first + i * next,
                                  states[i].slots[slot]);
        }
    }

    DEVICE void store_rounded(const Parameters &parameters) const {
#pragma unroll
        for (int i = 0; i < OWN_QUADS; i++)
            if (i < count)
                store_quad<Bf16>(parameters.rounded, first + i * next, states[i].weights);
    }
};

template <int SLOTS>
DEVICE void update_tile(const KernelJob &whole, const DenseUpdate &layer, int tile) {
    const Parameters &parameters = layer.parameters;
    const int images = layer.input.images, inputs = layer.input.channels;
    const int first_output = split_off(tile, layer.output_tiles) * DENSE_TILE;
    const int first_input = tile * DENSE_TILE;
    const int output = first_output + threadIdx.x / ROW_QUADS;
    const int input = first_input + threadIdx.x % ROW_QUADS * 4;
    const int rows = input < inputs ? divide_up(layer.gradient.channels - output, ROWS_AT_ONCE) : 0;
    OwnQuads<SLOTS> quads = {
        (unsigned)(output * inputs + input), (unsigned)(ROWS_AT_ONCE * inputs), rows, {}};
    // The level before may still read the bf16 weights of a layer whose dY is older, but no more.
    const bool follows = whole.order >= ORDER_FOLLOWS, has_gradient = follows || layer.settled;

    if (follows) begin_level(whole);
    fetch_operand(layer.input, first_input, input_offset(images)); // the loss came between
    if (has_gradient) fetch_operand(layer.gradient, first_output, OPERANDS_AT);
    if (threadIdx.x == 0) copy_async(STEP_AT, (const uint4 *)layer.step, true, false);
    quads.load(parameters);
    if (threadIdx.x < BLOCK_BYTES / 4) shared<uint32_t>(4 * threadIdx.x) = pack_bf16(1, 1);
    if (!has_gradient) {
        begin_level(whole);
        fetch_operand(layer.gradient, first_output, OPERANDS_AT);
    }
    await_copies();
    show_to_engines();
    __syncthreads();
    note_phase(whole, PHASE_FETCHED);
    const bool has_bias = parameters.count > parameters.weight_count && first_input == 0;
    multiply_block(images, has_bias);
    const GroupStep step = shared<GroupStep>(STEP_AT);
    __syncthreads();
    note_phase(whole, PHASE_MULTIPLIED);

    if (step.learns)
        with_rule(layer.optimizer.rule, [&](auto rule) {
            quads.template update<decltype(rule)::value>(layer, step.rate);
        });
    if (layer.settled && !follows) begin_level(whole);
    quads.store_rounded(parameters);
    if (has_bias && step.learns) update_biases(layer, step.rate, first_output);
    end_level(whole);
}

template <int SLOTS>
static __global__ void __launch_bounds__(DENSE_THREADS, SLOTS < 2 ? 4 : 3)
    dense_update(const KernelJob whole) {
    const DenseUpdateJob &job = whole.dense;
    const int which = layer_of_block(job);
    if constexpr (HAS_BF16)
        update_tile<SLOTS>(whole, job.layers[which], blockIdx.x - job.first_blocks[which]);
}

const void *dense_update_kernel(int slots) {
    if (slots == 0) return (const void *)dense_update<0>;
    return slots == 1 ? (const void *)dense_update<1> : (const void *)dense_update<2>;
}
