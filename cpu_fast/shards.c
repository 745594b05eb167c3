// How a batch is cut into shards. The cut fixes the order of the sums, so it depends on the batch
// and the number of threads alone.
//
// Cores differ in speed: some share their units with another thread, or are of a smaller kind. A
// few threads have enough equal shards each to even that out. With more, each thread's part of the
// batch is a long shard and then a short one, which a faster thread can take over. Equal shards
// that short would cost more, since each has a gradient of its own and reads all the weights.
#include "cpu_fast/plan.h"

enum { SHORT_DIVISOR = 4 }; // a short shard is this fraction of a thread's part

static bool cuts_long_and_short(const Plan *plan, int images) {
    int threads = plan->request.threads;
    return threads > FEW_THREADS && images >= SHORT_DIVISOR * threads;
}

static int long_shard(int part) {
    return part - part / SHORT_DIVISOR;
}

int shard_count(const Plan *plan, int images) {
    int threads = plan->request.threads;
    return min_int(threads > FEW_THREADS ? 2 * threads : EQUAL_SHARDS, images);
}

int largest_shard(const Plan *plan, int images) {
    if (!cuts_long_and_short(plan, images)) return divide_up(images, shard_count(plan, images));
    return long_shard(divide_up(images, plan->request.threads));
}

Range shard_images(const Plan *plan, int shard) {
    if (!cuts_long_and_short(plan, plan->count))
        return part_of(plan->count, shard, active_shards(plan));
    Range part = part_of(plan->count, shard / 2, plan->request.threads);
    int cut = long_shard(part.count);
    return shard % 2 ? (Range){part.first + cut, part.count - cut} : (Range){part.first, cut};
}
