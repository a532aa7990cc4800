/* Makes the text that public functions return. */
#ifndef TREADLE_RUNTIME_COMPOSE_H
#define TREADLE_RUNTIME_COMPOSE_H

#include "base/text.h"

/* Runs `write` under arena_try. Returns what it wrote, for tdl_text_free, or NULL on failure. */
char *compose_text(void (*write)(text *out, void *context), void *context);

#endif
