/* Variants and guard pages for the tests of the CPU back end. */
#include "harness.h"

#include "base/hash.h"

#include <sys/mman.h>
#include <unistd.h>

void on_each_variant(void (*test)(tdl_device *cpu)) {
    static const char *const names[] = {"cpu:avx512", "cpu:avx2", "cpu:sse4", "cpu:neon"};
    int tested = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        tdl_device *cpu = tdl_device_open(names[i]);
        if (cpu) {
            tdl_scope scope = tdl_scope_begin();
            test(cpu);
            tdl_scope_end(scope);
            tdl_device_close(cpu);
            tested++;
        }
    }
    if (tested == 0) {
        fail_msg("%s", tdl_error());
    }
}

guarded guarded_allocate(size_t size, bool is_at_start) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t usable = (size / page + 1) * page;
    guarded memory = {.mapped = usable + 2 * page};
    memory.mapping = mmap(NULL, memory.mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory.mapping != MAP_FAILED);
    assert_int_equal(mprotect(memory.mapping + page, usable, PROT_READ | PROT_WRITE), 0);
    memory.bytes = memory.mapping + page + (is_at_start ? 0 : usable - size);
    return memory;
}

void guarded_free(guarded *memory) {
    munmap(memory->mapping, memory->mapped);
}

int small_number(uint64_t index) {
    return (int)(hash_mix(hash_mix(1, index), 2) >> 60);
}
