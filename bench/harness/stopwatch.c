/* `stopwatch REPORT PROGRAM [ARGUMENT...]` runs the program, and writes its wall seconds, CPU seconds and
 * peak resident bytes to the file REPORT.
 *
 * This is C because a child's peak memory starts at its parent's size, and because starting a child from
 * Python takes a good part of the few milliseconds that are measured. */

#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LIMIT_SECONDS 600

#ifdef __APPLE__
#define MAXRSS_UNIT 1
#else
#define MAXRSS_UNIT 1024
#endif

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

int main(int count, char **arguments) {
    if (count < 3) return 2;
    double start = now();
    pid_t child = fork();
    if (child == 0) {
        alarm(LIMIT_SECONDS); /* It outlasts exec, and ends a program that hangs. */
        execv(arguments[2], arguments + 2);
        perror(arguments[2]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0) return perror("stopwatch"), 1;
    double wall = now() - start, cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    FILE *report = fopen(arguments[1], "w");
    if (!report) return perror(arguments[1]), 1;
    fprintf(report, "%.6f %.6f %ld\n", wall, cpu, usage.ru_maxrss * MAXRSS_UNIT);
    fclose(report);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
