/* Hands out device memory. */
#include "cuda/stand_in/memory.h"

#include <stdlib.h>
#include <string.h>

/* Larger allocations are left untouched, so that a test may use a little of a huge one. */
enum {
    MAX_POISONED_BYTES = 32 << 20
};

allocation memory_slots[SLOT_COUNT];
static size_t bytes_in_use[MAX_DEVICES];

/* Slots are used in turn, so that a freed address stays invalid for long. */
static size_t next_slot;

size_t memory_capacity(void) {
    const char *setting = getenv("STAND_IN_CUDA_MEMORY");
    return setting ? strtoull(setting, NULL, 10) : (size_t)16 << 30;
}

static allocation *find_free_slot(void) {
    for (int tried = 0; tried < SLOT_COUNT; tried++) {
        allocation *slot = &memory_slots[next_slot++ % SLOT_COUNT];
        if (!slot->size) {
            return slot;
        }
    }
    return NULL;
}

uint64_t memory_allocate(int device, size_t size) {
    size_t capacity = memory_capacity();
    if (!size || size > capacity || bytes_in_use[device] > capacity - size) {
        return 0;
    }
    allocation *slot = find_free_slot();
    char *bytes = slot ? malloc(size) : NULL;
    if (!bytes) {
        return 0;
    }
    if (size <= MAX_POISONED_BYTES) {
        memset(bytes, POISON_BYTE, size);
    }
    uint64_t address = (uint64_t)1 << 62 | (uint64_t)(slot - memory_slots) << SLOT_SHIFT | 256;
    *slot = (allocation){.address = address, .size = size, .bytes = bytes, .device = device};
    bytes_in_use[device] += size;
    return address;
}

bool memory_free(uint64_t address) {
    allocation *slot = memory_find(address);
    if (!slot || slot->address != address) {
        return false;
    }
    bytes_in_use[slot->device] -= slot->size;
    free(slot->bytes);
    *slot = (allocation){0};
    return true;
}
