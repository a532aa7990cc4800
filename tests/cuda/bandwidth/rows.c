/* Treadle's side of each row. */
#include "cuda/bandwidth/rows.h"

static tdl_array *flat(tdl_array *matrix) {
    return tdl_reshape(matrix, TDL_SHAPE(-1));
}

static tdl_array *first_row(const operands *data) {
    return tdl_index(data->out, 0, 0);
}

static tdl_status axpy(const operands *data) {
    return tdl_assign(data->out, tdl_add(tdl_mul(data->x, 2.5), data->y));
}

static tdl_status heat(const operands *data) {
    return tdl_launch(tdl_module_kernel(data->module, "heat"), data->out, data->x);
}

static tdl_status interpolate(const operands *data) {
    return tdl_launch(tdl_module_kernel(data->module, "interpolate"), data->out, data->x,
                      tdl_index(data->y, 0, 0));
}

static tdl_status sum(const operands *data) {
    return tdl_assign(tdl_index(first_row(data), 0, 0), tdl_sum(data->x, TDL_ALL_AXES));
}

static tdl_status squared_distance(const operands *data) {
    tdl_array *difference = tdl_sub(data->x, data->y);
    return tdl_assign(tdl_index(first_row(data), 0, 0),
                      tdl_sum(tdl_mul(difference, difference), TDL_ALL_AXES));
}

static tdl_status sum_rows(const operands *data) {
    return tdl_assign(first_row(data), tdl_sum(data->x, TDL_AXES(1)));
}

static tdl_status sum_columns(const operands *data) {
    return tdl_assign(first_row(data), tdl_sum(data->x, TDL_AXES(0)));
}

static tdl_status transpose(const operands *data) {
    return tdl_assign(data->out, tdl_transpose(data->x));
}

static tdl_status join_columns(const operands *data) {
    tdl_array *quarters = tdl_reshape(flat(data->x), TDL_SHAPE(4, -1));
    tdl_array *columns[4];
    for (int i = 0; i < 4; i++) {
        columns[i] = tdl_mul(tdl_index(quarters, 0, i), i + 2);
    }
    return tdl_assign(tdl_reshape(data->out, TDL_SHAPE(-1, 4)), tdl_stack(columns, 4, 1));
}

const row rows[] = {{"axpy", 3, axpy, 4, false},
                    {"heat", 2, heat, 1, false},
                    {"interpolate", 2, interpolate, 4, false},
                    {"sum", 1, sum, 64, true},
                    {"squared_distance", 2, squared_distance, 64, true},
                    {"sum_rows", 1, sum_rows, 16, true},
                    {"sum_columns", 1, sum_columns, 64, true},
                    {"transpose", 2, transpose, 4, false},
                    {"join_columns", 2, join_columns, 4, false},
                    {NULL, 0, NULL, 0, false}};
