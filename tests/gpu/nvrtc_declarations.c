/* Compiles only if Treadle's declarations of NVRTC agree with the toolkit's header. */
#include "target/gpu/nvrtc.h"

#include <nvrtc.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a type. */
#define CHECK_FUNCTION(name, result, parameters)                                                   \
    _Static_assert(__builtin_types_compatible_p(result(*) parameters, __typeof__(&name)),          \
                   #name " is declared wrongly");
/* NOLINTEND(bugprone-macro-parentheses) */

NVRTC_FUNCTIONS(CHECK_FUNCTION, nvrtcResult, nvrtcProgram)

_Static_assert(sizeof(nvrtcResult) == sizeof(int), "a result is not an int");
_Static_assert(sizeof(nvrtcProgram) == sizeof(void *), "a program is not a pointer");
_Static_assert((int)NVRTC_OUT_OF_MEMORY == (int)NVRTC_ERROR_OUT_OF_MEMORY, "a wrong error code");
