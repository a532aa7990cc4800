/* A periodic square of square elements, in the tables that scheme.tdl reads. */
#ifndef GALERKIN_MESH_H
#define GALERKIN_MESH_H

#include <treadle.h>

typedef struct mesh {
    tdl_array *elements;   /* Centre and side. */
    tdl_array *interfaces; /* The elements on either side, and the axis. */
    tdl_array *mortars; /* The large element, the two small ones, the axis, the large one's side. */
} mesh;

/* Covers [low, low + 2]^2 with cells x cells elements. With `refined`, each of those in the right
 * half is split in four. An array that cannot be made is NULL. */
mesh mesh_create(tdl_device *device, double low, int cells, bool refined);

#endif
