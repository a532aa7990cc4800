/* The ranks of a communicator, and how they come to one outcome.
 *
 * No rank may fail alone between two messages. So a collective operation does what can fail, agrees
 * on the outcome, and only then communicates. */
#ifndef TREADLE_MPI_TEAM_H
#define TREADLE_MPI_TEAM_H

#include <treadle/mpi.h>

enum {
    DESCRIPTION_CAPACITY = 1024
};

typedef struct team {
    MPI_Comm communicator; /* Treadle's own duplicate, on which errors are returned. */
    int rank;
    int size;
} team;

/* What a rank was asked to do, in words. Starts as {0}. */
typedef struct description {
    char words[DESCRIPTION_CAPACITY];
} description;

/* A garbage collector may free objects after MPI has ended. */
bool mpi_is_running(void);

/* The team of the caller's communicator, which lasts as long as that does. Collective. */
tdl_status team_of(MPI_Comm communicator, team *found);

/* A team whose messages stay apart from the original's. Collective. */
tdl_status team_duplicate(const team *original, team *copy);
void team_free(team *copy);

/* Gives every rank the failure of the lowest rank that has one. */
tdl_status team_agree(const team *ranks, tdl_status status);

/* The same, and it also fails if the ranks' requests differ. */
tdl_status team_agree_on(const team *ranks, tdl_status status, const description *request);

void describe(description *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void describe_shape(description *out, tdl_shape shape);

/* Appends the type and shape, with * for each of the first `free_axes` extents. */
void describe_array(description *out, const tdl_array *array, int free_axes);

/* Records a failure and returns `status`. */
tdl_status fail(tdl_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
tdl_status fail_out_of_memory(void);

/* TDL_OK for a handle; for NULL, the failure that caused it. */
tdl_status check_handle(const void *handle);

/* The same for a grid or halo about to communicate, which MPI punishes with an abort once it has
 * ended. */
tdl_status check_usable(const void *handle);

/* TDL_OK for MPI_SUCCESS. */
tdl_status check_mpi(int code);

#endif
