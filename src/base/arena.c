/* Arenas: bump allocation from chunks that double in size. */
#include "base/arena.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum {
    RED_ZONE = 16
};
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
enum {
    RED_ZONE = 0
};
#endif

enum {
    ALIGNMENT = 16,
    SMALLEST_CHUNK = 4096,
    LARGEST_CHUNK = 1 << 20
};

typedef struct arena_chunk {
    struct arena_chunk *previous;
    _Alignas(ALIGNMENT) char bytes[];
} arena_chunk;

tdl_status arena_try(arena *memory, void (*work)(arena *memory, void *context), void *context) {
    jmp_buf recovery;
    jmp_buf *outer = memory->recovery;
    memory->recovery = &recovery;
    if (setjmp(recovery)) {
        memory->recovery = outer;
        return tdl_error_status();
    }
    work(memory, context);
    memory->recovery = outer;
    return TDL_OK;
}

void arena_unwind(arena *memory) {
    longjmp(*memory->recovery, 1);
}

void arena_fail(arena *memory, tdl_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    arena_unwind(memory);
}

static _Noreturn void run_out(arena *memory) {
    error_out_of_memory();
    arena_unwind(memory);
}

static void add_chunk(arena *memory, size_t needed) {
    size_t size = memory->total_bytes < LARGEST_CHUNK ? memory->total_bytes : LARGEST_CHUNK;
    size = size < SMALLEST_CHUNK ? SMALLEST_CHUNK : size;
    size = size < needed ? needed : size;
    arena_chunk *chunk = malloc(sizeof(arena_chunk) + size);
    if (!chunk) {
        run_out(memory);
    }
    chunk->previous = memory->chunks;
    memory->chunks = chunk;
    memory->next = chunk->bytes;
    memory->left = size;
    memory->total_bytes += size;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
}

void *arena_allocate(arena *memory, size_t count, size_t item_size) {
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2) {
        run_out(memory);
    }
    size_t padded = (size + RED_ZONE + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (padded > memory->left || !memory->next) {
        add_chunk(memory, padded);
    }
    char *start = memory->next;
    memory->next += padded;
    memory->left -= padded;
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    return memset(start, 0, size);
}

void *arena_copy(arena *memory, const void *data, size_t size) {
    void *copy = arena_allocate(memory, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(arena *memory, const char *characters, size_t length) {
    char *copy = arena_allocate(memory, length + 1, 1);
    return length ? memcpy(copy, characters, length) : copy;
}

char *arena_format(arena *memory, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *formatted = arena_allocate(memory, (size_t)length + 1, 1);
    va_start(arguments, format);
    (void)vsnprintf(formatted, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return formatted;
}

void *arena_grow(arena *memory, void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity) {
        return items;
    }
    if (count > INT_MAX / 2) {
        run_out(memory);
    }
    int larger = count ? 2 * count : 4;
    void *copy = arena_allocate(memory, (size_t)larger, item_size);
    *capacity = larger;
    return count ? memcpy(copy, items, (size_t)count * item_size) : copy;
}

void arena_free(arena *memory) {
    while (memory->chunks) {
        arena_chunk *previous = memory->chunks->previous;
        free(memory->chunks);
        memory->chunks = previous;
    }
    *memory = (arena){.recovery = memory->recovery};
}
