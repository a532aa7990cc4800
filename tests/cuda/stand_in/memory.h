/* Device memory. An address is a slot in a table above an offset, so it is checked in constant
 * time, lies far from every other allocation, and faults if the host follows it. */
#ifndef TREADLE_TESTS_CUDA_MEMORY_H
#define TREADLE_TESTS_CUDA_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The contents of memory that nothing wrote. */
enum {
    POISON_BYTE = 0xA5
};

enum {
    MAX_DEVICES = 8,
    SLOT_SHIFT = 40,
    SLOT_COUNT = 1 << 18
};

typedef struct allocation {
    uint64_t address;
    size_t size; /* 0 in a free slot. */
    char *bytes;
    int device;
    bool is_constant;
} allocation;

extern allocation memory_slots[SLOT_COUNT];

/* The allocation that holds `address`, or NULL. */
static inline allocation *memory_find(uint64_t address) {
    allocation *slot = &memory_slots[(address >> SLOT_SHIFT) % SLOT_COUNT];
    return address - slot->address < slot->size ? slot : NULL;
}

/* Where `size` bytes at `address` are kept; NULL unless they lie in one allocation. */
static inline char *memory_bytes(uint64_t address, size_t size) {
    const allocation *found = memory_find(address);
    if (!found || size > found->size - (address - found->address)) {
        return NULL;
    }
    return found->bytes + (address - found->address);
}

/* The size of each device's memory: STAND_IN_CUDA_MEMORY bytes, or 16 GiB. */
size_t memory_capacity(void);

/* 0 when the device is full. The address is a multiple of 256 and of nothing larger. */
uint64_t memory_allocate(int device, size_t size);

/* Whether `address` was the start of an allocation. */
bool memory_free(uint64_t address);

#endif
