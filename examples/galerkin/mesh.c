/* Builds a mesh by painting its elements on a grid of the smallest size, and reading off who lies
 * beyond each one's east and north faces. */
#include "mesh.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct square {
    int corner[2];
    int side; /* 1 or 2 cells of the grid. */
} square;

typedef struct draft {
    int grid_side;
    int32_t *owners; /* The element at each cell of the grid. */
    square *squares;
    double (*elements)[3];
    int32_t (*interfaces)[3];
    int32_t (*mortars)[5];
    int element_count;
    int interface_count;
    int mortar_count;
} draft;

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        perror("galerkin");
        exit(1);
    }
    return memory;
}

/* The cell `along` steps along `axis` and `across` steps across it from a square's corner. */
static int32_t *owner(const draft *self, square from, int axis, int along, int across) {
    int x = (from.corner[0] + (axis == 0 ? along : across)) % self->grid_side;
    int y = (from.corner[1] + (axis == 0 ? across : along)) % self->grid_side;
    return &self->owners[x * self->grid_side + y];
}

static void add_element(draft *self, square added, double low) {
    double cell = 2.0 / self->grid_side;
    double *element = self->elements[self->element_count];
    element[0] = low + (added.corner[0] + added.side / 2.0) * cell;
    element[1] = low + (added.corner[1] + added.side / 2.0) * cell;
    element[2] = added.side * cell;
    for (int k = 0; k < added.side * added.side; k++) {
        *owner(self, added, 0, k / 2, k % 2) = self->element_count;
    }
    self->squares[self->element_count++] = added;
}

static void add_mortar(draft *self, int32_t large, int32_t lower, int32_t upper, int axis,
                       int large_side) {
    int32_t *mortar = self->mortars[self->mortar_count++];
    mortar[0] = large;
    mortar[1] = lower;
    mortar[2] = upper;
    mortar[3] = axis;
    mortar[4] = large_side;
}

static void join_to_next(draft *self, int32_t element, int axis) {
    square own = self->squares[element];
    int32_t next = *owner(self, own, axis, own.side, 0);
    square other = self->squares[next];
    if (other.side == own.side) {
        int32_t *interface = self->interfaces[self->interface_count++];
        interface[0] = element;
        interface[1] = next;
        interface[2] = axis;
    } else if (other.side < own.side) {
        add_mortar(self, element, next, *owner(self, own, axis, own.side, 1), axis, 0);
    } else if (other.corner[1 - axis] == own.corner[1 - axis]) {
        add_mortar(self, next, element, *owner(self, own, axis, 0, 1), axis, 1);
    }
}

mesh mesh_create(tdl_device *device, double low, int cells, bool refined) {
    size_t most = 4 * (size_t)cells * (size_t)cells;
    draft self = {.grid_side = 2 * cells};
    self.owners = allocate(most, sizeof *self.owners);
    self.squares = allocate(most, sizeof *self.squares);
    self.elements = allocate(most, sizeof *self.elements);
    self.interfaces = allocate(2 * most, sizeof *self.interfaces);
    self.mortars = allocate(most, sizeof *self.mortars);
    for (int x = 0, side = 2; x < self.grid_side; x += side) {
        side = refined && x >= cells ? 1 : 2;
        for (int y = 0; y < self.grid_side; y += side) {
            add_element(&self, (square){{x, y}, side}, low);
        }
    }
    for (int axis = 0; axis < 2; axis++) {
        for (int32_t element = 0; element < self.element_count; element++) {
            join_to_next(&self, element, axis);
        }
    }
    mesh made = {
        tdl_from_host(device, TDL_F64, TDL_SHAPE(self.element_count, 3), self.elements),
        tdl_from_host(device, TDL_I32, TDL_SHAPE(self.interface_count, 3), self.interfaces),
        tdl_from_host(device, TDL_I32, TDL_SHAPE(self.mortar_count, 5), self.mortars),
    };
    free(self.owners);
    free(self.squares);
    free(self.elements);
    free(self.interfaces);
    free(self.mortars);
    return made;
}
