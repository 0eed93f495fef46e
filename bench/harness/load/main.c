/* The scripted model and the load generator of the server benchmarks.
 *
 * This is C because both share the cores with the server that is measured, and in Python they would set the
 * pace. They search JSON instead of parsing it, which is enough for the few messages that they meet. */

#include "load.h"

#include <getopt.h>
#include <sys/resource.h>
#include <time.h>

static const char USAGE[] =
    "load model [--port N] [--pieces N --pause MS] [--gather N]\n"
    "  An OpenAI-style model on 127.0.0.1. It prints its port; GET /counts gives its counts.\n"
    "  With --pieces, text is streamed in pieces: the first at once, then one after each pause.\n"
    "  With --gather, no second piece comes until that many streams are open, or 45 s have passed.\n"
    "load clients --port N [--path PATH] [--clients N] [--tasks N] [--seconds N]\n"
    "             [--tool] [--stream] [--direct]\n"
    "  Sends tasks to 127.0.0.1 until either limit is reached, checks each answer, and prints JSON.\n"
    "  --tool expects the result of get_weather. --direct asks the model itself.\n"
    "  A wrong answer gives status 1.\n";

static double read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

double now(void) { return read_clock(CLOCK_MONOTONIC); }

double cpu_seconds(void) { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

void fail(const char *what) {
    perror(what);
    exit(2);
}

static int usage(void) { return fputs(USAGE, stderr), 2; }

/* The usual limit of 1,024 is less than the streams. */
static void allow_many_sockets(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0) fail("getrlimit");
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0) fail("setrlimit");
}

int main(int count, char **arguments) {
    Options options = {.clients = 1, .pieces = 1, .path = "/api/v1/tasks"};
    const struct option known[] = {
        {"port", required_argument, NULL, 'p'},    {"path", required_argument, NULL, '/'},
        {"clients", required_argument, NULL, 'c'}, {"tasks", required_argument, NULL, 't'},
        {"seconds", required_argument, NULL, 's'}, {"pieces", required_argument, NULL, 'n'},
        {"pause", required_argument, NULL, 'w'},   {"stream", no_argument, &options.stream, 1},
        {"tool", no_argument, &options.tool, 1},   {"direct", no_argument, &options.direct, 1},
        {"gather", required_argument, NULL, 'g'},  {0},
    };
    for (int option; (option = getopt_long(count, arguments, "", known, NULL)) != -1;) {
        switch (option) {
        case 'p': options.port = atoi(optarg); break;
        case '/': options.path = optarg; break;
        case 'c': options.clients = atoi(optarg); break;
        case 't': options.tasks = atoi(optarg); break;
        case 's': options.seconds = atoi(optarg); break;
        case 'n': options.pieces = atoi(optarg); break;
        case 'w': options.pause_ms = atoi(optarg); break;
        case 'g': options.gather = atoi(optarg); break;
        case '?': return usage();
        }
    }
    if (optind != count - 1 || options.clients < 1 || options.pieces < 1) return usage();
    allow_many_sockets();
    if (strcmp(arguments[optind], "model") == 0) play_model(&options);
    bool has_limit = options.tasks > 0 || options.seconds > 0;
    if (strcmp(arguments[optind], "clients") != 0 || options.port < 1 || !has_limit) return usage();
    return play_clients(&options);
}
