/* libFuzzer target: any text must compile to a plan or be refused with a reason. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <treadle.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void insist_on_reason(void) {
    if (tdl_error_status() == TDL_ERROR_INTERNAL || !*tdl_error()) {
        (void)fprintf(stderr, "internal or unexplained failure: %s\n", tdl_error());
        abort();
    }
}

static void run_passes(tdl_module *module) {
    for (int index = 0; index < tdl_module_kernel_count(module); index++) {
        tdl_call call = {.kernel = tdl_module_kernel_at(module, index)};
        char *plan = tdl_call_inspect(&call, TDL_EMIT_IR, "avx2", index % 2 == 1);
        if (!plan) {
            insist_on_reason();
        }
        tdl_text_free(plan);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *source = strndup((const char *)data, size);
    /* Imports must stay in the folder that the fuzzer runs in. */
    if (!source || (strstr(source, "import") && strpbrk(source, "/\\"))) {
        free(source);
        return -1;
    }
    tdl_module *module = tdl_module_parse("fuzz.tdl", source);
    if (module && tdl_module_check(module) == TDL_OK) {
        run_passes(module);
    } else {
        insist_on_reason();
    }
    tdl_module_free(module);
    free(source);
    return 0;
}
