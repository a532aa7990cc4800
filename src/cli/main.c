/* The `treadle` command. It uses only the public API, so it also shows how to. */
#include "commands.h"

#include <signal.h>
#include <string.h>

static outcome (*const commands[COMMAND_COUNT])(const options *given) = {
    [COMMAND_RUN] = command_run,         [COMMAND_BENCH] = command_bench,
    [COMMAND_INSPECT] = command_inspect, [COMMAND_CHECK] = command_check,
    [COMMAND_DEVICES] = command_devices, [COMMAND_CACHE] = command_cache};

static outcome dispatch(int word_count, char **words) {
    if (word_count < 1) {
        help_print(stderr, COMMAND_COUNT);
        return MISUSE;
    }
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
        strcmp(words[0], "help") == 0) {
        help_print(stdout, word_count > 1 ? command_named(words[1]) : COMMAND_COUNT);
        return SUCCESS;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("treadle %s\n", tdl_version());
        return SUCCESS;
    }

    options given;
    outcome result = options_parse(&given, word_count, words);
    if (!result && given.help) {
        help_print(stdout, given.command);
    } else if (!result) {
        result = commands[given.command](&given);
    }
    options_free(&given);
    return result;
}

int main(int argc, char **argv) {
    /* Passing a limit on file size is then an error like a full disk, and is tidied up after. */
    signal(SIGXFSZ, SIG_IGN);
    outcome result = dispatch(argc - 1, argv + 1);
    return (int)(result ? result : report_lost_output());
}
