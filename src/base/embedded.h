/* What the build puts into the library. cmake/embed.cmake writes the definitions. */
#ifndef TREADLE_BASE_EMBEDDED_H
#define TREADLE_BASE_EMBEDDED_H

#include "base/source.h"

/* Every .tdl file under src/, named by its path from there, such as "lang/builtins/random.tdl".
 * Each ends in a NUL, and an entry with a NULL name ends the list. */
extern const source_file embedded_sources[];

/* A hash of all the library's sources, in hexadecimal, which keeps builds apart in the cache. */
extern const char embedded_source_hash[];

#endif
