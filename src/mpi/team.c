/* Communicators, agreement and errors. */
#include "team.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_CAPACITY = 4096
};

/* ---- Errors and descriptions ---- */

tdl_status fail(tdl_status status, const char *format, ...) {
    char message[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tdl_error_set(status, message);
    return status;
}

tdl_status fail_out_of_memory(void) {
    return fail(TDL_ERROR_MEMORY, "out of memory");
}

tdl_status check_handle(const void *handle) {
    if (handle) {
        return TDL_OK;
    }
    tdl_status cause = tdl_error_status();
    return cause ? cause : fail(TDL_ERROR_VALUE, "an operand is NULL");
}

tdl_status check_mpi(int code) {
    if (code == MPI_SUCCESS) {
        return TDL_OK;
    }
    char reason[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, reason, &length);
    return fail(TDL_ERROR_DEVICE, "MPI failed: %s", reason);
}

void describe(description *out, const char *format, ...) {
    size_t used = strlen(out->words);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(out->words + used, sizeof out->words - used, format, arguments);
    va_end(arguments);
}

static void describe_extents(description *out, tdl_shape shape, int free_axes) {
    describe(out, "(");
    for (int axis = 0; axis < shape.count; axis++) {
        describe(out, "%s", axis ? ", " : "");
        if (axis < free_axes) {
            describe(out, "*");
        } else {
            describe(out, "%" PRId64, shape.extents[axis]);
        }
    }
    describe(out, ")");
}

void describe_shape(description *out, tdl_shape shape) {
    describe_extents(out, shape, 0);
}

void describe_array(description *out, const tdl_array *array, int free_axes) {
    if (array) {
        describe(out, "%s ", tdl_dtype_name(tdl_dtype_of(array)));
        describe_extents(out, tdl_shape_of(array), free_axes);
    }
}

/* ---- Communicators ---- */

/* The duplicate is kept as an attribute of the caller's communicator, in its integer form. */
static int duplicate_key = MPI_KEYVAL_INVALID;

static int free_duplicate(MPI_Comm original, int key, void *attribute, void *state) {
    (void)original;
    (void)key;
    (void)state;
    MPI_Comm duplicate = MPI_Comm_f2c((MPI_Fint)(intptr_t)attribute);
    return MPI_Comm_free(&duplicate);
}

static void create_duplicate_key(void) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_duplicate, &duplicate_key, NULL);
}

bool mpi_is_running(void) {
    int started = 0;
    int ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

static tdl_status check_running(void) {
    if (!mpi_is_running()) {
        return fail(TDL_ERROR_VALUE, "MPI is not running: call this after MPI_Init and before "
                                     "MPI_Finalize");
    }
    return TDL_OK;
}

tdl_status check_usable(const void *handle) {
    return handle ? check_running() : check_handle(handle);
}

static tdl_status check_communicator(MPI_Comm communicator) {
    tdl_status status = check_running();
    if (status) {
        return status;
    }
    int joins_two_groups = 0;
    if (communicator == MPI_COMM_NULL || MPI_Comm_test_inter(communicator, &joins_two_groups) ||
        joins_two_groups) {
        return fail(TDL_ERROR_VALUE, "the communicator is null, or an intercommunicator");
    }
    return TDL_OK;
}

static tdl_status duplicate(MPI_Comm original, MPI_Comm *copy) {
    tdl_status status = check_mpi(MPI_Comm_dup(original, copy));
    return status ? status : check_mpi(MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN));
}

static tdl_status find_duplicate(MPI_Comm original, MPI_Comm *found) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_duplicate_key);
    void *attribute = NULL;
    int exists = 0;
    tdl_status status =
        check_mpi(MPI_Comm_get_attr(original, duplicate_key, (void *)&attribute, &exists));
    if (status || exists) {
        *found = exists ? MPI_Comm_f2c((MPI_Fint)(intptr_t)attribute) : MPI_COMM_NULL;
        return status;
    }
    status = duplicate(original, found);
    if (status) {
        return status;
    }
    attribute = (void *)(intptr_t)MPI_Comm_c2f(*found);
    return check_mpi(MPI_Comm_set_attr(original, duplicate_key, attribute));
}

tdl_status team_of(MPI_Comm communicator, team *found) {
    tdl_status status = check_communicator(communicator);
    status = status ? status : find_duplicate(communicator, &found->communicator);
    status = status ? status : check_mpi(MPI_Comm_rank(found->communicator, &found->rank));
    return status ? status : check_mpi(MPI_Comm_size(found->communicator, &found->size));
}

tdl_status team_duplicate(const team *original, team *copy) {
    MPI_Comm communicator = MPI_COMM_NULL;
    tdl_status status = duplicate(original->communicator, &communicator);
    *copy = (team){communicator, original->rank, original->size};
    return status;
}

void team_free(team *copy) {
    if (copy->communicator != MPI_COMM_NULL && mpi_is_running()) {
        MPI_Comm_free(&copy->communicator);
    }
}

/* ---- Agreement ---- */

static tdl_status share_failure(const team *ranks, int failed_rank, tdl_status own_status) {
    struct {
        tdl_status status;
        char message[MESSAGE_CAPACITY];
    } failure = {own_status, ""};
    (void)snprintf(failure.message, sizeof failure.message, "%s", tdl_error());
    tdl_status status =
        check_mpi(MPI_Bcast(&failure, sizeof failure, MPI_BYTE, failed_rank, ranks->communicator));
    return status ? status : fail(failure.status, "rank %d: %s", failed_rank, failure.message);
}

static tdl_status share_difference(const team *ranks, const description *own) {
    description first = *own;
    tdl_status status =
        check_mpi(MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, ranks->communicator));
    if (!status && strcmp(own->words, first.words) != 0) {
        status = fail(TDL_ERROR_VALUE, "this rank asks for %s, but rank 0 for %s", own->words,
                      *first.words ? first.words : "something else");
    }
    return team_agree(ranks, status);
}

/* FNV-1a, made non-negative. */
static int64_t hash_words(const char *words) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *words; words++) {
        hash = (hash ^ (unsigned char)*words) * 0x100000001B3U;
    }
    return (int64_t)(hash >> 1);
}

tdl_status team_agree_on(const team *ranks, tdl_status status, const description *request) {
    int64_t hash = hash_words(request->words);
    int64_t least[] = {status ? ranks->rank : ranks->size, hash, -hash};
    tdl_status outcome =
        check_mpi(MPI_Allreduce(MPI_IN_PLACE, least, 3, MPI_INT64_T, MPI_MIN, ranks->communicator));
    if (outcome) {
        return outcome;
    }
    if (least[0] < ranks->size) {
        return share_failure(ranks, (int)least[0], status);
    }
    return least[1] == -least[2] ? TDL_OK : share_difference(ranks, request);
}

tdl_status team_agree(const team *ranks, tdl_status status) {
    static const description nothing;
    return team_agree_on(ranks, status, &nothing);
}

tdl_status tdl_mpi_agree(MPI_Comm communicator, tdl_status status) {
    team ranks;
    tdl_status outcome = team_of(communicator, &ranks);
    return outcome ? outcome : team_agree(&ranks, status);
}
