/* Memory that is freed all at once, and the way the compiler gives up.
 *
 * Code that allocates from an arena runs under arena_try. Allocation never returns NULL: running
 * out of memory, like arena_fail, unwinds to the innermost arena_try. So such code may own nothing
 * but arena memory, unless the caller of arena_try can find and release it. */
#ifndef TREADLE_BASE_ARENA_H
#define TREADLE_BASE_ARENA_H

#include "base/error.h"

#include <setjmp.h>

/* Starts as {0}. One thread uses it at a time. */
typedef struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left;
    size_t total_bytes;
    jmp_buf *recovery;
} arena;

/* Runs `work`, and returns TDL_OK or the status that it failed with. Calls may nest. */
tdl_status arena_try(arena *memory, void (*work)(arena *memory, void *context), void *context);

/* Records a failure and unwinds. */
_Noreturn void arena_fail(arena *memory, tdl_status status, const char *format, ...) PRINTF_LIKE(3);

/* Unwinds with the failure that is already recorded. */
_Noreturn void arena_unwind(arena *memory);

/* Zeroed memory for `count` items, aligned to 16 bytes. */
void *arena_allocate(arena *memory, size_t count, size_t item_size);
void *arena_copy(arena *memory, const void *data, size_t size);
char *arena_string(arena *memory, const char *characters, size_t length);
char *arena_format(arena *memory, const char *format, ...) PRINTF_LIKE(2);

/* Frees everything. The arena can be used again. */
void arena_free(arena *memory);

#define ARENA_NEW(memory, type) ((type *)arena_allocate(memory, 1, sizeof(type)))
#define ARENA_ARRAY(memory, type, count) ((type *)arena_allocate(memory, count, sizeof(type)))

/* A growing list in an arena: `LIST(int) numbers = {0}; LIST_PUSH(memory, &numbers, 7);` */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        int count;                                                                                 \
        int capacity;                                                                              \
    }

#define LIST_PUSH(memory, list, item)                                                              \
    ((list)->items = (__typeof__((list)->items))arena_grow(memory, (void *)(list)->items,          \
                                                           (list)->count, &(list)->capacity,       \
                                                           sizeof(__typeof__(*(list)->items))),    \
     (list)->items[(list)->count] = (item), (void)(list)->count++)

/* Returns `items`, or a larger copy when there is no room for one more. */
void *arena_grow(arena *memory, void *items, int count, int *capacity, size_t item_size);

#endif
