/* The steps of the distributed sort: sort locally, find the splitters (splitters.c), exchange once
 * (sort.c), and merge (merge.c).
 *
 * Equal keys are ordered by their rank and then their index. So no two are alike, the sort is
 * stable, and a split may fall between any two of them. */
#ifndef TREADLE_MPI_SORT_H
#define TREADLE_MPI_SORT_H

#include "transport.h"

/* The kernels `count_before` and `merge_runs`. */
tdl_module *sort_module_parse(void);

/* Collective. Cuts this rank's sorted keys, so that those from cuts[r] up to cuts[r + 1] are the
 * ones that belong to rank r. `cuts` has room for one more than the number of ranks. */
tdl_status find_cuts(const team *ranks, tdl_module *kernels, tdl_array *sorted, int64_t *cuts);

/* Merges the runs of `*keys` that `starts` bounds, and points it to the result. If `origins` is not
 * NULL, it gets each result's index in the input. Overwrites the input and `starts`. */
tdl_status merge_runs(tdl_module *kernels, tdl_array **keys, int64_t *starts, int run_count,
                      tdl_array **origins);

#endif
