/* Arrays across MPI ranks. Link with libtreadle_mpi; the rest of Treadle never needs MPI.
 *
 * Every function here is collective, but for the queries of a grid: all ranks of the communicator
 * call it, in the same order, between MPI_Init and MPI_Finalize. All get the same outcome. If ranks
 * disagree on a shape or type, or one of them fails, each gets that error and none is left waiting.
 * Messages travel on a duplicate of the caller's communicator, so they never meet the caller's.
 *
 * Device memory is staged through the host, unless MPI says that it can take it. */
#ifndef TREADLE_MPI_H
#define TREADLE_MPI_H

#include <mpi.h>
#include <treadle.h>

/* Opens this rank's device. `name` is as for tdl_device_open. "cuda", "opencl" and "gpu" deal a
 * node's GPUs to its ranks in turn, while "cuda:1" means just that. A CPU device gets the rank's
 * share of the node's cores as its thread count, unless TREADLE_THREADS is set. */
TDL_API tdl_device *tdl_mpi_device_open(MPI_Comm communicator, const char *name);

/* Shares the outcome of the caller's own work: if `status` is a failure on any rank, every rank
 * gets the status and message of the lowest such rank. */
TDL_API tdl_status tdl_mpi_agree(MPI_Comm communicator, tdl_status status);

/* A new array of the same type and shape, combined element by element across the ranks by TDL_SUM,
 * TDL_PROD, TDL_MIN or TDL_MAX (NaN wins); or of bools, by TDL_ANY or TDL_ALL. */
TDL_API tdl_array *tdl_mpi_allreduce(MPI_Comm communicator, tdl_array *array, tdl_aggregation kind);

/* Sorts the concatenation of all ranks' real or integer `keys`, stably, ascending, with NaNs last.
 * Each rank gets a new array of consecutive keys, rank 0 the first. Their lengths differ by at most
 * one, like the blocks of a one-axis grid. `values` may be NULL if `sorted_values` is; otherwise
 * its first axis is as long as `keys`, and moves with them. */
TDL_API tdl_status tdl_mpi_sort(MPI_Comm communicator, tdl_array *keys, tdl_array *values,
                                tdl_array **sorted_keys, tdl_array **sorted_values);

/* Grids. A grid cuts the first one to three axes of an array into a block for each rank, in
 * row-major order of the ranks. Along an axis, blocks differ in length by at most one, the longer
 * first, and may be empty. Further axes of the array stay whole. */

typedef struct tdl_mpi_grid tdl_mpi_grid;

/* `shape` gives the extents of the distributed axes. `ranks` says into how many blocks each is cut;
 * where it is 0, or all of it NULL, the choice is the one that exchanges least. `periodic` says
 * which axes wrap around; NULL means none. */
TDL_API tdl_mpi_grid *tdl_mpi_grid_create(MPI_Comm communicator, tdl_shape shape, const int *ranks,
                                          const bool *periodic);

/* Halos may outlive their grid. NULL is ignored. */
TDL_API void tdl_mpi_grid_free(tdl_mpi_grid *grid);

/* The number of blocks along an axis, and where this rank's block lies. They give -1 on failure. */
TDL_API int tdl_mpi_grid_ranks(const tdl_mpi_grid *grid, int axis);
TDL_API int64_t tdl_mpi_grid_start(const tdl_mpi_grid *grid, int axis);
TDL_API int64_t tdl_mpi_grid_extent(const tdl_mpi_grid *grid, int axis);

/* Gives each rank its block of the root's array, as a new array on `device`. `whole` is ignored on
 * the other ranks. */
TDL_API tdl_array *tdl_mpi_scatter(tdl_mpi_grid *grid, tdl_device *device, tdl_array *whole,
                                   int root);

/* Gives the root the whole array. The other ranks get one whose first extent is 0. */
TDL_API tdl_array *tdl_mpi_gather(tdl_mpi_grid *grid, tdl_array *block, int root);

/* Halos. A padded array holds a rank's block with `widths[axis]` more cells at each end of each
 * distributed axis. An exchange fills those cells, corners included, from the ranks that own them,
 * however far away. Cells beyond an edge that is not periodic are left as they are. */

typedef struct tdl_mpi_halo tdl_mpi_halo;

/* Prepares to exchange the halos of padded arrays with the device, type and shape of `like`. */
TDL_API tdl_mpi_halo *tdl_mpi_halo_create(tdl_mpi_grid *grid, tdl_array *like, tdl_shape widths);

/* First finishes an exchange that was begun, without writing the array. NULL is ignored. */
TDL_API void tdl_mpi_halo_free(tdl_mpi_halo *halo);

/* Starts sending the array's cells as they are now. The array may be read and written meanwhile.
 * A failure is kept for tdl_mpi_halo_end to report, so that no rank leaves the others waiting. */
TDL_API void tdl_mpi_halo_begin(tdl_mpi_halo *halo, tdl_array *padded);

/* Waits for the exchange, and writes the halo cells. If any rank's begin failed, they hold no
 * meaningful values. */
TDL_API tdl_status tdl_mpi_halo_end(tdl_mpi_halo *halo);

#endif
