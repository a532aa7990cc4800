/* Device memory that MPI can reach, and messages of any size. */
#ifndef TREADLE_MPI_TRANSPORT_H
#define TREADLE_MPI_TRANSPORT_H

#include "team.h"

/* MPI counts in ints, and needs scratch memory as large as what it reduces, so longer transfers are
 * cut into parts of this size. */
enum {
    MAX_MESSAGE_BYTES = 1 << 26
};

/* A row-major array, and its bytes as MPI sees them: in place, or in a copy on the host. Starts as
 * {0}. It keeps its own handle, in no scope. */
typedef struct mailbox {
    tdl_array *array;
    char *bytes;
    size_t size;
    bool is_staged;
} mailbox;

/* Takes over `array`, which is row-major and nobody else's, or NULL after a failure. */
tdl_status mailbox_adopt(mailbox *box, tdl_array *array);

/* The same, for bytes that the host itself must compute on. */
tdl_status mailbox_adopt_on_host(mailbox *box, tdl_array *array);

/* The first makes the array's contents reach `bytes`, and the second the reverse. */
tdl_status mailbox_send_out(mailbox *box);
tdl_status mailbox_take_in(mailbox *box);

void mailbox_free(mailbox *box);

/* Messages that are described once and may be run many times. Those between two ranks are matched
 * in the order of their adding. Starts as {0}. */
typedef struct messages {
    MPI_Request *requests;
    int count;
    int capacity;
} messages;

typedef enum direction {
    SENDING,
    RECEIVING
} direction;

tdl_status messages_add(messages *list, const team *ranks, direction way, int peer, char *bytes,
                        size_t size);
tdl_status messages_start(messages *list);
tdl_status messages_wait(messages *list);
void messages_free(messages *list);

#endif
