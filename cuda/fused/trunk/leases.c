#include "cuda/fused/trunk/leases.h"

enum { ALIGNMENT = 128 };

// A piece of shared memory, and the passes during which it is in use.
typedef struct {
    int at, bytes;
    int first, last;
} Lease;

typedef struct {
    int begin, room, used;
    int count;
    Lease leases[2 * TRUNK_MAX_LAYERS];
} Leases;

static bool clash(const Lease *a, const Lease *b) {
    return a->first <= b->last && b->first <= a->last && a->at < b->at + b->bytes &&
           b->at < a->at + a->bytes;
}

// The lowest place that is free for those passes, or -1.
static int lease(Leases *all, int bytes, int first, int last) {
    Lease own = {all->begin, round_up(bytes, ALIGNMENT), first, last};
    for (int i = 0; i < all->count; i++) {
        if (!clash(&own, &all->leases[i])) continue;
        own.at = all->leases[i].at + all->leases[i].bytes;
        i = -1;
    }
    if (own.at + own.bytes > all->room) return -1;
    all->leases[all->count++] = own;
    all->used = max_int(all->used, own.at + own.bytes);
    return own.at;
}

// The barriers, and forward the biases and keys. Returns where they end.
static int place_small_things(ConvolveJob *job, bool forward) {
    int at = BARRIERS_AT;
    for (ImagePass *pass = job->passes; pass < job->passes + job->pass_count; pass++) {
        pass->barriers_at = at;
        at += 8 * pass->tap_groups;
    }
    at = round_up(at, UNIT_BYTES);
    for (ImagePass *pass = job->passes; forward && pass < job->passes + job->pass_count; pass++) {
        pass->bias_at = at;
        at += key_offset(pass) + UNIT_BYTES;
    }
    return round_up(at, ALIGNMENT);
}

// One past the last cell of a plane that pass `i` reads. Tiles that overhang read beyond the gap.
static int cells_reached(const ConvolveJob *job, int i) {
    const ImagePass *pass = &job->passes[i];
    int pitch = pass->in.pitch.value, end = 0;
    for (int band = 0; band < MAX_BANDS; band++) {
        Rows rows = job->bands[band].results[i];
        int tiles = row_tiles(pass, rows), across = pass->patches_across.value;
        if (pass->by_patch)
            end = max_int(end,
                          (2 * rows.first + tiles / across * PATCH - 1) * pitch + across * PATCH);
        else
            end = max_int(end, rows.first * pitch + tiles * TILE_ROWS);
    }
    return end + (pass->kernel_rows - 1 - pass->top) * pitch + pass->kernel_columns - 1 -
           pass->left;
}

static bool place_map(Leases *all, ConvolveJob *job, int i) {
    Planes *in = &job->passes[i].in;
    int last_plane = max_int(in->plane_bytes, cells_reached(job, i) * UNIT_BYTES);
    int before = in->gap * UNIT_BYTES;
    int at = lease(all, before + (in->planes - 1) * in->plane_bytes + last_plane, i - 1, i);
    in->at = at + before;
    if (i > 0) job->passes[i - 1].out = *in;
    return at >= 0;
}

// Weights are fetched as early as there is room for them.
int place_passes(ConvolveJob *job, bool forward, int room) {
    Leases all = {.begin = place_small_things(job, forward), .room = room};
    job->source_planes = divisor(job->passes[0].in.planes);
    for (int i = 0; i < job->pass_count; i++)
        if (!place_map(&all, job, i)) return 0;
    for (int i = 0; i < job->pass_count; i++) {
        ImagePass *pass = &job->passes[i];
        int bytes = pass->tap_groups * tap_group_bytes(&pass->weights);
        pass->weights_at = -1;
        for (int first = 0; first <= i && pass->weights_at < 0; first++) {
            pass->weights_at = lease(&all, bytes, first, i);
            pass->fetched_in = first;
        }
        if (pass->weights_at < 0) return 0;
    }
    return all.used;
}
