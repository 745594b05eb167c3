#include "cpu_fast/lists.h"

void lists_need(Reservation *memory, Scratch starts, size_t rows, size_t entries) {
    need_scratch(memory, starts, rows + 2);
    need_scratch(memory, starts + 1, entries + MAX_LANES);
    need_scratch(memory, starts + 2, entries + MAX_LANES);
}

Lists lists_in_scratch(const Worker *worker, Scratch starts) {
    void *const *scratch = worker->scratch + starts;
    return (Lists){scratch[0], scratch[1], scratch[2], .index_step = 1};
}

Lists lists_reserve(Reservation *memory, size_t rows, size_t entries) {
    Lists lists = {.index_step = 1};
    lists.starts = reserve_buffer(memory, rows + 2, sizeof(int));
    lists.indices = reserve_buffer(memory, entries + MAX_LANES, sizeof(int));
    lists.values = reserve_buffer(memory, entries + MAX_LANES, sizeof(float));
    return lists;
}

// A counting sort. Column c's cursor is starts[c + 1], which thus ends where the next one starts.
void lists_transpose(const Lists *by_row, int first, int row_count, Axis rows, int columns,
                     const Lists *by_column) {
    const int *restrict row_starts = by_row->starts + first, *restrict indices = by_row->indices;
    const float *restrict values = by_row->values;
    int *restrict starts = by_column->starts, *restrict new_indices = by_column->indices;
    float *restrict new_values = by_column->values;
    memset(starts, 0, (size_t)(columns + 2) * sizeof *starts);
    for (int entry = row_starts[0]; entry < row_starts[row_count]; entry++)
        starts[indices[entry] + 2]++;
    for (int c = 2; c < columns + 2; c++)
        starts[c] += starts[c - 1];
    for (int row = 0; row < row_count; row++) {
        int offset = (int)axis_offset(rows, first + row);
        for (int entry = row_starts[row]; entry < row_starts[row + 1]; entry++) {
            int place = starts[indices[entry] + 1]++;
            new_indices[place] = offset;
            new_values[place] = values[entry];
        }
    }
}
