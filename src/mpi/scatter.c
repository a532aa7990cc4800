/* Scatter and gather: a grid's blocks, from and to one rank. */
#include "exchange.h"

static tdl_status check_root(const tdl_mpi_grid *grid, int root) {
    if (root < 0 || root >= grid->ranks.size) {
        return fail(TDL_ERROR_VALUE, "the root is %d, but the ranks are 0 to %d", root,
                    grid->ranks.size - 1);
    }
    return TDL_OK;
}

/* The root moves every block in direction `way`, and each rank its own the other way. */
static tdl_status plan_blocks(exchange *plan, const tdl_mpi_grid *grid, tdl_device *device,
                              int root, direction way) {
    box own = grid_block(grid, grid->ranks.rank);
    box local = {.extent = {own.extent[0], own.extent[1], own.extent[2]}};
    tdl_status status = exchange_add(plan, way == SENDING ? RECEIVING : SENDING, root, local);
    for (int rank = 0; grid->ranks.rank == root && rank < grid->ranks.size && !status; rank++) {
        status = exchange_add(plan, way, rank, grid_block(grid, rank));
    }
    return status ? status : exchange_prepare(plan, &grid->ranks, device);
}

static tdl_status run_transfers(exchange *plan) {
    tdl_status status = messages_start(&plan->transfers);
    return status ? status : messages_wait(&plan->transfers);
}

/* Only the root knows the type and the further axes. */
static tdl_status share_form(exchange *plan, const tdl_mpi_grid *grid, tdl_device *device,
                             tdl_array *whole, int root) {
    tdl_status status = check_handle(device);
    status = status ? status : check_root(grid, root);
    if (!status && grid->ranks.rank == root) {
        status = grid_check_array(grid, whole, grid->extents, "the array to scatter");
        plan->form = status ? plan->form : form_of(whole, grid->axis_count);
    }
    description request = {0};
    describe(&request, "a scatter from rank %d", root);
    status = team_agree_on(&grid->ranks, status, &request);
    return status ? status
                  : check_mpi(MPI_Bcast(&plan->form, sizeof plan->form, MPI_BYTE, root,
                                        grid->ranks.communicator));
}

/* The one piece that a rank receives is its block, so that needs no unpacking. */
static tdl_status take_block(exchange *plan, const tdl_mpi_grid *grid, tdl_device *device,
                             tdl_array **block) {
    exchange_side *received = &plan->sides[RECEIVING];
    *block = received->count
                 ? tdl_alias(received->pieces[0].packed)
                 : form_allocate(&plan->form, device, grid_block(grid, grid->ranks.rank).extent);
    return *block ? mailbox_take_in(&received->buffer) : check_handle(NULL);
}

static tdl_status pack_whole(exchange *plan, const tdl_mpi_grid *grid, tdl_device *device,
                             tdl_array *whole, int root) {
    tdl_status status = plan_blocks(plan, grid, device, root, SENDING);
    if (status || grid->ranks.rank != root) {
        return status;
    }
    return exchange_pack(plan,
                         tdl_device_of(whole) == device ? whole : tdl_to_device(whole, device));
}

tdl_array *tdl_mpi_scatter(tdl_mpi_grid *grid, tdl_device *device, tdl_array *whole, int root) {
    if (check_usable(grid)) {
        return NULL;
    }
    tdl_scope scope = tdl_scope_begin();
    exchange plan = {0};
    tdl_array *block = NULL;
    tdl_status status = share_form(&plan, grid, device, whole, root);
    status =
        status ? status : team_agree(&grid->ranks, pack_whole(&plan, grid, device, whole, root));
    status = status ? status : run_transfers(&plan);
    status = status ? status : team_agree(&grid->ranks, take_block(&plan, grid, device, &block));
    exchange_free(&plan);
    return tdl_scope_return(scope, status ? NULL : block);
}

static tdl_status pack_block(exchange *plan, const tdl_mpi_grid *grid, tdl_array *block, int root,
                             tdl_array **whole) {
    box own = grid_block(grid, grid->ranks.rank);
    tdl_status status = grid_check_array(grid, block, own.extent, "this rank's block");
    status = status ? status : check_root(grid, root);
    if (status) {
        return status;
    }
    plan->form = form_of(block, grid->axis_count);
    const int64_t extents[] = {grid->ranks.rank == root ? grid->extents[0] : 0, grid->extents[1],
                               grid->extents[2]};
    *whole = form_allocate(&plan->form, tdl_device_of(block), extents);
    status = check_handle(*whole);
    status = status ? status : plan_blocks(plan, grid, tdl_device_of(block), root, RECEIVING);
    return status ? status : exchange_pack(plan, block);
}

tdl_array *tdl_mpi_gather(tdl_mpi_grid *grid, tdl_array *block, int root) {
    if (check_usable(grid)) {
        return NULL;
    }
    tdl_scope scope = tdl_scope_begin();
    exchange plan = {0};
    tdl_array *whole = NULL;
    description request = {0};
    describe(&request, "a gather to rank %d of ", root);
    describe_array(&request, block, grid->axis_count);
    tdl_status status = pack_block(&plan, grid, block, root, &whole);
    status = team_agree_on(&grid->ranks, status, &request);
    status = status ? status : run_transfers(&plan);
    status = status ? status : team_agree(&grid->ranks, exchange_unpack(&plan, whole));
    exchange_free(&plan);
    return tdl_scope_return(scope, status ? NULL : whole);
}
