/* Gives each rank a device: its own GPU, or its share of the node's cores. */
#include "team.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CORES = 4096
};

/* What a rank tells the others on its node. */
typedef struct claim {
    cpu_set_t allowed[MAX_CORES / CPU_SETSIZE];
    int cores; /* Dealt to it so far. */
} claim;

static tdl_device *open_numbered(const char *kind, int number) {
    char name[32];
    (void)snprintf(name, sizeof name, "%s:%d", kind, number);
    return tdl_device_open(name);
}

/* Listing the GPUs would make a context on each, so they are counted from the top instead. */
static tdl_device *open_in_turn(const char *kind, int first, int turn) {
    for (int count = turn + 1; count > 0; count--) {
        tdl_device *last = open_numbered(kind, first + count - 1);
        if (last && turn % count == count - 1) {
            return last;
        }
        if (last) {
            tdl_device_close(last);
            return open_numbered(kind, first + turn % count);
        }
    }
    return NULL;
}

static tdl_device *open_gpu_in_turn(int turn) {
    tdl_device *device = open_in_turn("cuda", 0, turn);
    if (device) {
        return device;
    }
    tdl_device *first = tdl_device_open("gpu");
    if (!first) {
        return NULL;
    }
    /* A platform's GPUs are numbered together, but other kinds of OpenCL device may follow them. */
    int first_number = (int)strtol(strchr(tdl_device_name(first), ':') + 1, NULL, 10);
    int count = 1;
    for (; count <= turn; count++) {
        device = open_numbered("opencl", first_number + count);
        bool is_alike =
            device && strcmp(tdl_device_description(device), tdl_device_description(first)) == 0;
        tdl_device_close(device);
        if (!is_alike) {
            break;
        }
    }
    tdl_device_close(first);
    return open_numbered("opencl", first_number + turn % count);
}

static tdl_device *open_for_turn(const char *name, int turn) {
    const char *wanted = name ? name : getenv("TREADLE_DEVICE");
    if (wanted && strcmp(wanted, "gpu") == 0) {
        return open_gpu_in_turn(turn);
    }
    if (wanted && (strcmp(wanted, "cuda") == 0 || strcmp(wanted, "opencl") == 0)) {
        return open_in_turn(wanted, 0, turn);
    }
    return tdl_device_open(name);
}

/* Each core goes to the rank with the fewest so far among those that may run on it. So ranks that
 * the launcher bound apart keep their cores, and ranks that share cores split them evenly. */
static void deal_cores(claim *claims, int count) {
    for (int core = 0; core < MAX_CORES; core++) {
        claim *poorest = NULL;
        for (claim *candidate = claims; candidate < claims + count; candidate++) {
            if (CPU_ISSET_S(core, sizeof candidate->allowed, candidate->allowed) &&
                (!poorest || candidate->cores < poorest->cores)) {
                poorest = candidate;
            }
        }
        if (poorest) {
            poorest->cores++;
        }
    }
}

static tdl_status limit_threads(tdl_device *device, const claim *own, int node_size) {
    const char *setting = getenv("TREADLE_THREADS");
    if ((setting && *setting) || strncmp(tdl_device_name(device), "cpu", 3) != 0) {
        return TDL_OK;
    }
    /* A default below the affinity mask comes from a CPU quota, which the node's ranks share. */
    int64_t threads = own->cores;
    int64_t quota = tdl_device_get(device, TDL_THREADS);
    if (quota < CPU_COUNT_S(sizeof own->allowed, own->allowed) && quota / node_size < threads) {
        threads = quota / node_size;
    }
    return tdl_device_set(device, TDL_THREADS, threads > 1 ? threads : 1);
}

static tdl_status place(const team *ranks, const team *node, const char *name,
                        tdl_device **device) {
    claim *claims = calloc((size_t)node->size, sizeof *claims);
    tdl_status status = claims ? TDL_OK : fail_out_of_memory();
    if (claims) {
        *device = open_for_turn(name, node->rank);
        status = check_handle(*device);
        sched_getaffinity(0, sizeof claims->allowed, claims[node->rank].allowed);
    }
    status = team_agree(ranks, status);
    if (!status) {
        status = check_mpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, claims, sizeof *claims,
                                         MPI_BYTE, node->communicator));
    }
    if (!status) {
        deal_cores(claims, node->size);
        status = team_agree(ranks, limit_threads(*device, &claims[node->rank], node->size));
    }
    free(claims);
    return status;
}

tdl_device *tdl_mpi_device_open(MPI_Comm communicator, const char *name) {
    team ranks;
    team node;
    if (team_of(communicator, &ranks) ||
        check_mpi(MPI_Comm_split_type(ranks.communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                                      &node.communicator))) {
        return NULL;
    }
    MPI_Comm_rank(node.communicator, &node.rank);
    MPI_Comm_size(node.communicator, &node.size);
    tdl_device *device = NULL;
    if (place(&ranks, &node, name, &device)) {
        tdl_device_close(device);
        device = NULL;
    }
    team_free(&node);
    return device;
}
