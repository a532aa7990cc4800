/* The header of a NumPy .npy file: a Python dictionary that gives the type, order and shape. */
#ifndef TREADLE_IO_NPY_HEADER_H
#define TREADLE_IO_NPY_HEADER_H

#include <treadle/types.h>

#define NPY_MAGIC "\x93NUMPY"

enum {
    NPY_MAGIC_SIZE = 6,
    /* Enough for everything before the elements of an array of the highest rank. */
    NPY_PREAMBLE_CAPACITY = 1024
};

typedef struct npy_header {
    tdl_dtype dtype;
    bool swapped; /* The byte order is not this machine's. */
    bool fortran_order;
    int rank;
    int64_t extents[TDL_MAX_RANK];
    size_t bytes; /* Of all the elements. */
} npy_header;

/* Reads the dictionary, which may be any bytes. A failure's message does not name the file. */
tdl_status npy_header_parse(const char *dictionary, size_t length, npy_header *header);

/* Writes all that comes before the row-major elements of such an array, and returns its size; or 0
 * if the format has no such type. */
size_t npy_preamble_format(tdl_dtype dtype, tdl_shape shape, char preamble[NPY_PREAMBLE_CAPACITY]);

#endif
