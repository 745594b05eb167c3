// The end of the forward pass and the start of the backward one. For an image's logits z [classes],
// and targets t that are its label with the smoothing spread over all classes:
//
//   p = softmax(z)      loss = -sum of t log p      dz = (p - t) / images in the step
//
// `head` also does a small last dense layer, W [classes, features]: z = W x + b and dx = W' dz.
//
// A block owns an image. In `head` a warp owns a class's sum; then a thread owns a class of the
// softmax, and last a quad of dx. In `loss` the block is one warp, whose threads own quads of z.
#include "cuda/fused/epilogue.cuh"
#include "cuda/fused/kernels.h"
#include "cuda/fused/overlap.cuh"

// One image's part in the step. The images that a short step lacks get no gradient.
struct Example {
    int image, count, label, first_sample;

    DEVICE bool present() const {
        return image < count;
    }

    DEVICE size_t sample() const {
        return (size_t)first_sample + image;
    }
};

DEVICE Example load_example(const HeadJob &job, int image) {
    return {image, __ldcg(&job.header->count), __ldcg(job.labels + image),
            __ldcg(&job.header->first_sample)};
}

// The share of the label that a class is to have.
DEVICE float target_of(const HeadJob &job, const Example &example, int label) {
    return job.smoothing / job.classes + (label == example.label ? 1 - job.smoothing : 0);
}

// A class with no share adds nothing, even if its logit is -infinity.
DEVICE float class_loss(float target, float shifted_logit, float total) {
    return target > 0 ? target * (logf(total) - shifted_logit) : 0;
}

// d loss / d logit, from the logit's softmax share.
DEVICE float logit_gradient(const Example &example, float target, float share) {
    return example.present() ? (share - target) / (float)example.count : 0;
}

// For a small last dense layer: finishes the stage before, then logits, loss, and the gradients of
// the logits and of the layer's input. Shared memory holds the logits, the input with its routes,
// and the weights.
template <typename T>
static __global__ void __launch_bounds__(MAX_THREADS, 2) head(const KernelJob whole) {
    const HeadJob &job = whole.head;
    const int image = blockIdx.x, lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int features = job.source.tensor.channels, quads = features / 4;
    const int row_bytes = features * sizeof(T), quad_bytes = 4 * sizeof(T);
    const int weights_at = 4 * HEAD_MAX_CLASSES, input_at = weights_at + job.classes * row_bytes;
    const int routes_at = input_at + 4 * features;
    const unsigned first = image * features;

    start_block(whole);
    if (!job.weights_settled) begin_level(whole);
    for (int unit = threadIdx.x; unit < job.classes * row_bytes / UNIT_BYTES; unit += blockDim.x)
        copy_async(weights_at + unit * UNIT_BYTES, (const uint4 *)job.weights + unit, true,
                   whole.plain_copies);
    if (job.weights_settled) begin_level(whole);
    const Example example = load_example(job, image);
    const float bias = job.bias && lane < job.classes ? __ldcg(job.bias + lane) : 0;
    for (int quad = threadIdx.x; quad < quads; quad += blockDim.x) {
        Outputs input;
        if (job.source.part_count) {
            Epilogue epilogue = job.epilogue;
            epilogue.pool = false; // it is a dense layer's; saying so shortens the code
            input = run_epilogue<T>(epilogue, job.source, {image, 0, 0}, 4 * quad);
            if (IS_BF16<T>) input.values = unpack_quad(pack_quad(input.values));
        } else {
            input = {load_quad<T>(job.source.tensor.values, first + 4 * quad),
                     gate_routes(job.input_gate, first + 4 * quad)};
        }
        store_shared_quad(input_at + 16 * quad, input.values);
        shared<uint32_t>(routes_at + 4 * quad) = input.routes;
    }
    await_copies();
    __syncthreads();
    note_phase(whole, PHASE_FETCHED);

    for (int label = warp; label < job.classes; label += blockDim.x / WARP) {
        Quad sums = {};
#pragma unroll 4
        for (int quad = lane; quad < quads; quad += WARP) {
            Quad input = shared_quad(input_at + 16 * quad);
            Quad weights = shared_quad<T>(weights_at + label * row_bytes + quad * quad_bytes);
            for (int i = 0; i < 4; i++)
                sums.at[i] += input.at[i] * weights.at[i];
        }
        float sum = warp_sum((sums.at[0] + sums.at[1]) + (sums.at[2] + sums.at[3]));
        if (lane == label) shared<float>(4 * label) = sum + bias;
    }
    __syncthreads();
    end_arithmetic(whole);

    // Every warp works out the softmax for itself, a class to a lane.
    const bool is_class = lane < job.classes;
    const float logit = is_class ? shared<float>(4 * lane) : -INFINITY;
    if (job.logits) {
        if (warp == 0 && is_class && example.present())
            job.logits[example.sample() * job.classes + lane] = logit;
        return;
    }
    const float shifted = logit - warp_max(logit), power = expf(shifted), total = warp_sum(power);
    const float target = is_class ? target_of(job, example, lane) : 0;
    const float gradient = logit_gradient(example, target, power / total);
    if (warp + 1 == (int)blockDim.x / WARP) { // which has the least else to do
        const float loss = warp_sum(class_loss(target, shifted, total));
        if (example.present() && lane == 0) job.losses[example.sample()] = loss;
        Quad gradients;
        for (int i = 0; i < 4; i++)
            gradients.at[i] = __shfl_sync(~0u, gradient, 4 * lane + i);
        const PaddedTensor &out = job.logits_gate.gradient;
        if (4 * lane < out.channels)
            store_quad<T>(out.values, index_of(out, {image, 0, 0}, 4 * lane), gradients);
    }
    if (!job.input_gate.gradient.values) return;
    for (int first_quad = warp * WARP; first_quad < quads; first_quad += blockDim.x) {
        const int quad = min_int(first_quad + lane, quads - 1);
        Quad sums = {};
#pragma unroll 5
        for (int label = 0; label < job.classes; label++) {
            float factor = __shfl_sync(~0u, gradient, label);
            Quad weights = shared_quad<T>(weights_at + label * row_bytes + quad * quad_bytes);
            for (int i = 0; i < 4; i++)
                sums.at[i] += factor * weights.at[i];
        }
        if (first_quad + lane < quads)
            store_gradient<T>(job.input_gate, first + 4 * quad, sums,
                              shared<uint32_t>(routes_at + 4 * quad));
    }
    end_level(whole);
}

// For any other ending: the loss of the last stage's output, by one warp.
template <typename T> static __global__ void __launch_bounds__(WARP) loss(const KernelJob whole) {
    const HeadJob &job = whole.head;
    const PaddedTensor &logits = job.source.tensor;
    const int image = blockIdx.x, quads = logits.height * logits.width * logits.channels / 4;
    const unsigned first = index_of(logits, {image, 0, 0}, 0);
    // Classes are numbered in channel, row, column order, so the padding's come after the last.
    auto for_each_quad = [&](auto visit) {
        for (int quad = threadIdx.x; quad < quads; quad += WARP) {
            int pixel = 4 * quad / logits.channels, channel = 4 * quad % logits.channels;
            int labels[4];
            for (int i = 0; i < 4; i++)
                labels[i] = (channel + i) * job.class_pixels + pixel;
            visit(first + 4 * quad, labels, load_quad<T>(logits.values, first + 4 * quad));
        }
    };
    auto for_each_class = [&](auto visit) {
        for_each_quad([&](unsigned, const int *labels, const Quad &values) {
            for (int i = 0; i < 4; i++)
                if (labels[i] < job.classes) visit(labels[i], values.at[i]);
        });
    };

    begin_level(whole);
    const Example example = load_example(job, image);
    if (job.logits) {
        for_each_class([&](int label, float logit) {
            if (example.present()) job.logits[example.sample() * job.classes + label] = logit;
        });
        return;
    }
    float largest = -INFINITY, total = 0;
    for_each_class([&](int, float logit) { largest = fmaxf(largest, logit); });
    largest = warp_max(largest);
    for_each_class([&](int, float logit) { total += expf(logit - largest); });
    total = warp_sum(total);
    float own_loss = 0;
    for_each_quad([&](unsigned index, const int *labels, const Quad &values) {
        Quad gradients = {};
        for (int i = 0; i < 4; i++) {
            if (labels[i] >= job.classes) continue;
            float shifted = values.at[i] - largest;
            float target = target_of(job, example, labels[i]);
            gradients.at[i] = logit_gradient(example, target, expf(shifted) / total);
            own_loss += class_loss(target, shifted, total);
        }
        if (job.logits_gate.gradient.values)
            store_gradient<T>(job.logits_gate, index, gradients,
                              gate_routes(job.logits_gate, index));
    });
    own_loss = warp_sum(own_loss);
    if (example.present() && threadIdx.x == 0) job.losses[example.sample()] = own_loss;
}

const void *head_kernel(bool bf16) {
    return bf16 ? (const void *)head<Bf16> : (const void *)head<float>;
}

const void *loss_kernel(bool bf16) {
    return bf16 ? (const void *)loss<Bf16> : (const void *)loss<float>;
}
