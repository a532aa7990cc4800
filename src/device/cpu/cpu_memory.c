/* The CPU device's memory: the heap for small blocks, and huge pages for large ones. */
#include "device/cpu/cpu_device.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    LARGE_BLOCK = 2 * HUGE_PAGE,
    /* Blocks that start equally far into a huge page would compete for the same cache sets. */
    STAGGER_STEP = 4096 + 9 * CPU_CACHE_LINE,
    STAGGER_COUNT = 16,
    /* A multiple of every page size, that leaves room for any stagger. */
    MAPPING_UNIT = 128 << 10
};

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static size_t mapped_size(size_t size) {
    return round_up(size, MAPPING_UNIT) + MAPPING_UNIT;
}

static void *allocate_large(size_t size) {
    static atomic_uint serial;
    if (size > SIZE_MAX / 2) {
        return NULL;
    }
    size_t kept = mapped_size(size);
    char *mapping =
        mmap(NULL, kept + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        return NULL;
    }
    size_t before = round_up((uintptr_t)mapping, HUGE_PAGE) - (uintptr_t)mapping;
    if (before) {
        munmap(mapping, before);
    }
    munmap(mapping + before + kept, HUGE_PAGE - before);
    madvise(mapping + before, kept, MADV_HUGEPAGE);
    unsigned stagger = atomic_fetch_add_explicit(&serial, 1, memory_order_relaxed) % STAGGER_COUNT;
    return mapping + before + stagger * STAGGER_STEP;
}

static void *allocate_block(size_t size) {
    if (size >= LARGE_BLOCK) {
        return allocate_large(size);
    }
    void *block = NULL;
    return posix_memalign(&block, CPU_CACHE_LINE, size) == 0 ? block : NULL;
}

static void release_block(void *block, size_t size) {
    if (size >= LARGE_BLOCK) {
        munmap((char *)block - (uintptr_t)block % HUGE_PAGE, mapped_size(size));
    } else {
        free(block);
    }
}

tdl_status cpu_memory_allocate(device *self, size_t size, void **handle) {
    (void)self;
    *handle = allocate_block(size);
    return *handle ? TDL_OK : error_set(TDL_ERROR_MEMORY, "out of memory for %zu bytes", size);
}

void cpu_memory_release(device *self, void *handle, size_t size) {
    (void)self;
    release_block(handle, size);
}

bool cpu_workspace_reserve(cpu_workspace *workspace, size_t size) {
    if (size <= workspace->size) {
        return true;
    }
    cpu_workspace_free(workspace);
    workspace->bytes = allocate_block(size);
    workspace->size = workspace->bytes ? size : 0;
    return workspace->bytes != NULL;
}

void cpu_workspace_free(cpu_workspace *workspace) {
    release_block(workspace->bytes, workspace->size);
    *workspace = (cpu_workspace){0};
}
