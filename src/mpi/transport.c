/* Staging through the host, and persistent messages. */
#include "transport.h"

#include <stdlib.h>
#include <string.h>

/* An extension of Open MPI and MPICH; NULL in an MPI that lacks it. */
int MPIX_Query_cuda_support(void) __attribute__((weak));

static bool mpi_reaches_device(const tdl_device *device) {
    const char *name = tdl_device_name(device);
    if (strncmp(name, "cuda", 4) == 0) {
        return MPIX_Query_cuda_support && MPIX_Query_cuda_support();
    }
    return strncmp(name, "cpu", 3) == 0;
}

static tdl_status mailbox_open(mailbox *box, tdl_array *array, bool is_staged) {
    box->array = tdl_keep(array);
    box->size = (size_t)tdl_size(array) * tdl_dtype_size(tdl_dtype_of(array));
    box->is_staged = is_staged;
    if (!box->size) {
        return TDL_OK;
    }
    if (is_staged) {
        box->bytes = malloc(box->size);
        return box->bytes ? TDL_OK : fail_out_of_memory();
    }
    box->bytes = tdl_data(array);
    /* Queued work may still be using memory that came from the pool. */
    return box->bytes ? tdl_device_sync(tdl_device_of(array)) : check_handle(NULL);
}

tdl_status mailbox_adopt(mailbox *box, tdl_array *array) {
    if (!array) {
        return check_handle(array);
    }
    return mailbox_open(box, array, !mpi_reaches_device(tdl_device_of(array)));
}

tdl_status mailbox_adopt_on_host(mailbox *box, tdl_array *array) {
    if (!array) {
        return check_handle(array);
    }
    return mailbox_open(box, array, strncmp(tdl_device_name(tdl_device_of(array)), "cpu", 3) != 0);
}

tdl_status mailbox_send_out(mailbox *box) {
    if (box->is_staged && box->size) {
        return tdl_read(box->array, box->bytes, box->size);
    }
    return tdl_device_sync(tdl_device_of(box->array));
}

tdl_status mailbox_take_in(mailbox *box) {
    return box->is_staged && box->size ? tdl_write(box->array, box->bytes, box->size) : TDL_OK;
}

void mailbox_free(mailbox *box) {
    if (box->is_staged) {
        free(box->bytes);
    }
    tdl_free(box->array);
    *box = (mailbox){0};
}

static tdl_status make_room(messages *list) {
    if (list->count < list->capacity) {
        return TDL_OK;
    }
    int capacity = list->capacity ? 2 * list->capacity : 16;
    MPI_Request *requests = realloc(list->requests, (size_t)capacity * sizeof(MPI_Request));
    if (!requests) {
        return fail_out_of_memory();
    }
    list->requests = requests;
    list->capacity = capacity;
    return TDL_OK;
}

tdl_status messages_add(messages *list, const team *ranks, direction way, int peer, char *bytes,
                        size_t size) {
    for (size_t done = 0; done < size; done += MAX_MESSAGE_BYTES) {
        int part = size - done < MAX_MESSAGE_BYTES ? (int)(size - done) : MAX_MESSAGE_BYTES;
        tdl_status status = make_room(list);
        if (status) {
            return status;
        }
        MPI_Request *request = &list->requests[list->count];
        status = check_mpi(way == SENDING ? MPI_Send_init(bytes + done, part, MPI_BYTE, peer, 0,
                                                          ranks->communicator, request)
                                          : MPI_Recv_init(bytes + done, part, MPI_BYTE, peer, 0,
                                                          ranks->communicator, request));
        if (status) {
            return status;
        }
        list->count++;
    }
    return TDL_OK;
}

/* MPI_Startall may start them in any order, and it is the order that matches them. */
tdl_status messages_start(messages *list) {
    tdl_status status = TDL_OK;
    for (int i = 0; i < list->count && !status; i++) {
        status = check_mpi(MPI_Start(&list->requests[i]));
    }
    return status;
}

tdl_status messages_wait(messages *list) {
    tdl_status status = TDL_OK;
    for (int i = 0; i < list->count && !status; i++) {
        status = check_mpi(MPI_Wait(&list->requests[i], MPI_STATUS_IGNORE));
    }
    return status;
}

void messages_free(messages *list) {
    for (int i = 0; i < list->count && mpi_is_running(); i++) {
        MPI_Request_free(&list->requests[i]);
    }
    free((void *)list->requests);
    *list = (messages){0};
}
