// Hopper's barriers, tensor copies and wgmma, as the PTX manual defines them. A copy spoils its
// place at once and arrives only when its barrier is awaited, and a product reads its operands only
// when it is awaited, so that a stage which is used or given back too early gives a wrong answer.
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "cuda/fused/wide/hopper_instructions.cuh"

namespace {

constexpr int RANK = 4, VALUE_BYTES = 2, DEPTH = 16;

// Bits 4 and up of an address are flipped by bits 7 and up: as many as a row has sixteens of bytes.
int swizzled(int at, int row_bytes) {
    return at ^ (at >> 7 & (row_bytes / 16 - 1)) << 4;
}

struct BoxCopy {
    int at;
    const CUtensorMap *map;
    int4 corner;

    int extent(int axis) const {
        return divide_up((int)map->box[axis], (int)map->box_steps[axis]);
    }

    int bytes() const {
        return extent(0) * extent(1) * extent(2) * extent(3) * VALUE_BYTES;
    }

    void arrive() const {
        const int first[RANK] = {corner.x, corner.y, corner.z, corner.w};
        for (int byte = 0; byte < bytes(); byte += 16) {
            const char *from = map->data;
            bool is_inside = true;
            for (int axis = 0, rest = byte / VALUE_BYTES; axis < RANK; rest /= extent(axis++)) {
                cuuint64_t place = first[axis] + rest % extent(axis) * (int)map->box_steps[axis];
                is_inside &= place < map->sizes[axis];
                if (is_inside) from += place * map->strides[axis];
            }
            shared<uint4>(swizzled(at + byte, map->swizzle)) =
                is_inside ? __ldcg((const uint4 *)from) : uint4{};
        }
    }
};

struct Barrier {
    int arrivals, missing, bytes = 0, phase = 0;
    std::vector<BoxCopy> copies = {};

    void end_phase_if_complete() {
        if (missing || bytes) return;
        missing = arrivals;
        phase++;
    }
};

std::map<uint32_t, Barrier> barriers;

struct {
    int present, ended;
} meetings[16];

struct {
    std::vector<emulator::Product> open;
    std::deque<std::vector<emulator::Product>> committed;
} products[1024];

// Lets the other warps run until `is_over`.
template <typename Condition> void wait_until(Condition is_over) {
    emulator::block_barrier(); // so that a warp's lanes go on together
    for (int rounds = 0; !is_over(); rounds++) {
        if (rounds == 100000) emulator::fail("a wait never ends");
        emulator::block_barrier();
    }
}

// One row of A or column of B.
void read_line(uint64_t description, bool across, int line, int depth, float *values) {
    auto field = [&](int first_bit) { return (int)(description >> first_bit & 0x3FFF) * 16; };
    const int row_bytes = 256 >> (description >> 62), row_values = row_bytes / VALUE_BYTES;
    const int start = field(0) + (across ? line / row_values * field(16) : 0),
              group_step = field(32);
    for (int k = 0; k < depth; k++) {
        const int row = across ? k : line, place = across ? line & (row_values - 1) : k;
        const int at = start + row / 8 * group_step + row % 8 * row_bytes + place * VALUE_BYTES;
        values[k] = __uint_as_float((uint32_t)shared<uint16_t>(swizzled(at, row_bytes)) << 16);
    }
}

void multiply(const emulator::Product &product) {
    const int lane = threadIdx.x % 32, row = threadIdx.x % 128 / 32 * 16 + lane / 4;
    const int depth = product.is_sparse ? 2 * DEPTH : DEPTH;
    float a[2][2 * DEPTH], b[2 * DEPTH];
    memcpy(a, product.expanded, sizeof a);
    for (int half = 0; half < 2 && !product.is_sparse; half++)
        read_line(product.a, product.a_across, row + 8 * half, depth, a[half]);
    for (int own = 0; own < product.columns / 4; own++) {
        read_line(product.b, product.b_across, own / 2 * 8 + lane % 4 * 2 + own % 2, depth, b);
        for (int half = 0; half < 2; half++) {
            float sum = 0;
            for (int k = 0; k < depth; k++)
                sum += a[half][k] * b[k];
            product.sums->at[own / 2 * 4 + 2 * half + own % 2] += sum;
        }
    }
}

} // namespace

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, int, cuuint32_t rank, void *data,
                                const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *box_steps, int,
                                CUtensorMapSwizzle swizzle, int, int) {
    bool is_valid = rank == RANK && (uintptr_t)data % 16 == 0 && box[0] * VALUE_BYTES == swizzle;
    *map = {static_cast<const char *>(data), {}, {VALUE_BYTES}, {}, {}, swizzle};
    for (int i = 0; is_valid && i < RANK; i++) {
        map->sizes[i] = sizes[i];
        map->box[i] = box[i];
        map->box_steps[i] = box_steps[i];
        if (i > 0) map->strides[i] = strides[i - 1];
        is_valid = sizes[i] && box[i] && box[i] <= 256 && box_steps[i] <= 8 &&
                   (i == 0 || map->strides[i] % 16 == 0);
    }
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned,
                                             unsigned long long, void *) {
    *function = strcmp(name, "cuTensorMapEncodeTiled") ? nullptr : (void *)cuTensorMapEncodeTiled;
    return cudaSuccess;
}

void barrier_create(uint32_t barrier, int arrivals) {
    shared<uint64_t>((int)barrier);
    barriers[barrier] = {arrivals, arrivals};
}

void barrier_arrive_expecting(uint32_t barrier, int bytes) {
    Barrier &own = barriers.at(barrier);
    if (own.missing-- == 0) emulator::fail("too many threads arrive at a barrier");
    own.bytes += bytes;
    own.end_phase_if_complete();
}

void barrier_arrive(uint32_t barrier) {
    barrier_arrive_expecting(barrier, 0);
}

void barrier_await(uint32_t barrier, int parity) {
    Barrier &own = barriers.at(barrier);
    wait_until([&] {
        for (const BoxCopy &copy : std::exchange(own.copies, {})) {
            copy.arrive();
            own.bytes -= copy.bytes();
            own.end_phase_if_complete();
        }
        return own.phase % 2 != parity;
    });
}

void pass_by(int name, int threads) {
    if (++meetings[name].present < threads) return;
    meetings[name].present = 0;
    meetings[name].ended++;
}

void meet(int name, int threads) {
    const int ended = meetings[name].ended;
    pass_by(name, threads);
    wait_until([&] { return meetings[name].ended != ended; });
}

void copy_box(int at, const CUtensorMap &map, int4 corner, uint32_t barrier) {
    const BoxCopy copy = {at, &map, corner};
    if (at % (8 * map.swizzle)) emulator::fail("a copy begins inside the swizzle's pattern");
    for (int byte = 0; byte < copy.bytes(); byte += 16)
        shared<uint4>(at + byte) = {~0u, ~0u, ~0u, ~0u};
    barriers.at(barrier).copies.push_back(copy);
}

void store_transposed(int at, const uint32_t (&from)[4]) {
    const emulator::Offer *lanes = emulator::exchange({{from[0], from[1], from[2], from[3]}});
    const int matrix = threadIdx.x % 32 / 8, row = threadIdx.x % 8;
    for (int column = 0; column < 8; column++)
        shared<uint16_t>(at + column * VALUE_BYTES) =
            (uint16_t)(lanes[4 * column + row / 2].words[matrix] >> row % 2 * 16);
}

uint32_t greater_halves(uint32_t a, uint32_t b) {
    bool low = __uint_as_float(a << 16) > __uint_as_float(b << 16);
    bool high = __uint_as_float(a & 0xFFFF0000u) > __uint_as_float(b & 0xFFFF0000u);
    return low * 0xFFFFu | high * 0xFFFF0000u;
}

void commit_products() {
    products[threadIdx.x].committed.push_back(std::exchange(products[threadIdx.x].open, {}));
}

void emulator::start_product(const Product &product) {
    products[threadIdx.x].open.push_back(product);
}

void emulator::start_sparse_product(Product product, const SparseOperand &a) {
    const Offer *lanes = exchange({{a.values[0], a.values[1], a.values[2], a.values[3], a.places}});
    lanes += threadIdx.x % 32 / 4 * 4;
    for (int half = 0; half < 2; half++)
        for (int four = 0; four < 8; four++) {
            const uint32_t pair = lanes[four % 4].words[four / 4 * 2 + half];
            const uint32_t places = lanes[four / 4].words[4] >> (16 * half + four % 4 * 4);
            product.expanded[half][4 * four + (places & 3)] = __uint_as_float(pair << 16);
            product.expanded[half][4 * four + (places >> 2 & 3)] =
                __uint_as_float(pair & 0xFFFF0000u);
        }
    start_product(product);
}

void emulator::finish_products(unsigned pending_groups) {
    auto &committed = products[threadIdx.x].committed;
    for (; committed.size() > pending_groups; committed.pop_front())
        for (const Product &product : committed.front())
            multiply(product);
}
