/* Moves boxes of one array to boxes of another on other ranks: what halos, scatter and gather have
 * in common. Boxes are packed into one buffer and unpacked from another by tdl_assign. */
#ifndef TREADLE_MPI_EXCHANGE_H
#define TREADLE_MPI_EXCHANGE_H

#include "grid.h"
#include "transport.h"

/* What the arrays of an exchange share: all but the extents of their distributed axes. */
typedef struct array_form {
    tdl_dtype dtype;
    int rank;
    int axis_count; /* Distributed ones. */
    int64_t extents[TDL_MAX_RANK];
} array_form;

typedef struct piece {
    int peer;
    box cells;
    tdl_array *packed; /* Its part of the buffer, in its own shape. */
} piece;

typedef struct exchange_side {
    piece *pieces;
    int count;
    int capacity;
    mailbox buffer;
} exchange_side;

/* Starts zeroed, but for its form. Its handles are in no scope. */
typedef struct exchange {
    array_form form;
    exchange_side sides[2]; /* By direction. */
    messages transfers;
} exchange;

array_form form_of(const tdl_array *array, int axis_count);

/* A new array of that form whose distributed axes have `extents`. */
tdl_array *form_allocate(const array_form *form, tdl_device *device, const int64_t *extents);

/* Two ranks must add the pieces between them in the same order. An empty box is left out. */
tdl_status exchange_add(exchange *plan, direction way, int peer, box cells);

/* Allocates the buffers and describes the messages, which the caller then starts and awaits. */
tdl_status exchange_prepare(exchange *plan, const team *ranks, tdl_device *device);

tdl_status exchange_pack(exchange *plan, tdl_array *source);
tdl_status exchange_unpack(exchange *plan, tdl_array *target);

void exchange_free(exchange *plan);

#endif
