// Makes a step's inputs from the stored bytes, [images, channels, height, width]: labels, dropout
// keys, and X = sample_input(bytes), augmented and scaled, in the first layer's InputLayout. The
// images that a short step lacks are zeros.
//
// A block owns a box of one image, or a share of a flat one. Warps have no part of their own.
// A thread reads single numbers into the box and then writes whole units; if flat, it owns quads.
#include "cuda/fused/box.cuh"
#include "cuda/fused/kernels.h"
#include "cuda/fused/overlap.cuh"

// `read(channel, y, x)` is the augmented image.
template <typename T, typename Read> DEVICE void gather_flat(const GatherJob &job, Read read) {
    const PaddedTensor &input = job.to.input;
    const unsigned width = job.transform.shape.width, height = job.transform.shape.height;
    for (int first = 4 * (blockIdx.y * GATHER_THREADS + threadIdx.x); first < input.channels;
         first += 4 * gridDim.y * GATHER_THREADS) {
        Quad values = {};
        unsigned x = first % width, y = first / width % height, channel = first / width / height;
        for (int i = 0; i < 4; i++) {
            if ((int)channel < job.channels.value) values.at[i] = read(channel, y, x);
            if (++x == width) x = 0, y++;
            if (y == height) y = 0, channel++;
        }
        store_quad<T>(input.values, index_of(input, {(int)blockIdx.x, 0, 0}, first), values);
    }
}

// The box lies channels-last in shared memory, so what a pixel folds in follows it there.
template <typename T, typename Read>
DEVICE void gather_box(const GatherJob &job, Place origin, Read read) {
    const PaddedTensor &input = job.to.input;
    const int channels = job.channels.value, columns = job.box_columns.value;
    for_each_item(job.tiles.rows.value * columns * channels, GATHER_THREADS, [&](int item) {
        int y = item, channel = split_off(y, job.channels), x = split_off(y, job.box_columns);
        y += origin.y;
        x += origin.x - job.fold_left;
        bool inside = y < input.height && x >= 0 && x < job.transform.shape.width;
        shared<float>(4 * item) = inside ? read(channel, y, x) : 0;
    });
    __syncthreads();
    for_each_item(job.tiles.pixels * job.units.value, GATHER_THREADS, [&](int item) {
        int y = item, first = UNIT<T> * split_off(y, job.units),
            x = split_off(y, job.tiles.columns);
        const int at = 4 * ((y * columns + x) * channels + first),
                  left = job.fold * channels - first;
        Quad values[2] = {};
        for (int i = 0; i < UNIT<T>; i++)
            if (i < left) values[i / 4].at[i % 4] = shared<float>(at + 4 * i);
        const Place place = origin + Place{0, y, x};
        if (!contains(input, place)) return;
        for (int i = 0; i < UNIT<T> / 4; i++)
            store_quad<T>(input.values, index_of(input, place, first + 4 * i), values[i]);
    });
}

DEVICE void write_header(const GatherJob &job, const Step &step, int first_sample) {
    const int group = threadIdx.x;
    if (group >= job.group_count) return;
    job.to.header->groups[group] = {group_is_in(step.learning, group), step.rates[group]};
    if (group > 0) return;
    job.to.header->count = step.count;
    job.to.header->first_sample = first_sample;
}

// Eight blocks to a multiprocessor is 32 registers, with which one fits beside the tuned kernels.
#if __CUDA_ARCH__ == 900
enum { RESIDENT_BLOCKS = 8 };
#else
enum { RESIDENT_BLOCKS = 4 };
#endif

template <typename T>
static __global__ void __launch_bounds__(GATHER_THREADS, RESIDENT_BLOCKS)
    gather(const KernelJob whole) {
    const GatherJob &job = whole.gather;
    const bool flat = job.layout == INPUT_FLAT;
    const Place origin = flat ? Place{(int)blockIdx.x, 0, 0} : tile_origin(job.tiles, blockIdx.x);
    const int image = origin.image, batch = job.to.input.images;

    begin_level(whole);
    const int step = __ldcg(job.cursor) + job.ahead;
    const Step &numbers = job.steps[step];
    const int count = numbers.count, first_sample = step * batch;
    // The feed has room for a whole last step, so this need not wait to learn the step's count.
    Sample sample = job.samples[first_sample + image];
    const bool present = image < count;
    if (!present) sample = {};
    if ((blockIdx.y | origin.y | origin.x) == 0) {
        if (image == 0) write_header(job, numbers, first_sample);
        if (threadIdx.x == 0) job.to.labels[image] = sample.label;
        for (int i = threadIdx.x; i < job.dropout_count; i += GATHER_THREADS)
            job.to.keys[i * batch + image] = dropout_key(sample.key, job.dropout_layers[i]);
    }

    const uint8_t *pixels = job.pixels + (size_t)sample.image * shape_size(job.transform.shape);
    // A small image is asked for all at once, not a few bytes with each trip to memory.
    const int bytes = shape_size(job.transform.shape);
    if (bytes <= 32 * GATHER_THREADS && 32 * (int)threadIdx.x < bytes)
        prefetch(pixels + 32 * threadIdx.x);
    auto read = [&](int channel, int y, int x) {
        return present ? sample_input(&job.transform, pixels, &sample, channel, y, x) : 0;
    };
    if (flat)
        gather_flat<T>(job, read);
    else
        gather_box<T>(job, origin, read);
    end_level(whole);
}

const void *gather_kernel(bool bf16) {
    return bf16 ? (const void *)gather<Bf16> : (const void *)gather<float>;
}
