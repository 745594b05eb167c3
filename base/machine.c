#include "base/machine.h"

#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum { LINE_BYTES = 512 };

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// What follows `key` on the first line that starts with it.
static bool read_field(const char *path, const char *key, char value[LINE_BYTES]) {
    FILE *file = fopen(path, "r");
    if (!file) return false;
    char line[LINE_BYTES];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found) return false;
    const char *start = line + strlen(key);
    start += strspn(start, " \t:");
    snprintf(value, LINE_BYTES, "%.*s", (int)strcspn(start, "\n"), start);
    return true;
}

// `missing` where there is no such file, line or number (as for the limit "max").
static double read_number(const char *path, const char *key, double missing) {
    char value[LINE_BYTES], *end;
    if (!read_field(path, key, value)) return missing;
    long long number = strtoll(value, &end, 10);
    return end == value || number < 0 ? missing : (double)number;
}

static double group_number(const char *group, const char *file, const char *key, double missing) {
    char path[2 * LINE_BYTES];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, file);
    return read_number(path, key, missing);
}

// The tightest limit among this process's control group (version 2) and its ancestors.
static double tightest_limit(double (*limit_of)(const char *group)) {
    char group[LINE_BYTES] = "";
    read_field("/proc/self/cgroup", "0::", group);
    double limit = limit_of(group);
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        limit = fmin(limit, limit_of(group));
    }
    return limit;
}

static double group_cores(const char *group) {
    char path[2 * LINE_BYTES], value[LINE_BYTES], *end;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
    if (!read_field(path, "", value)) return INFINITY;
    long long quota = strtoll(value, &end, 10), period = strtoll(end, NULL, 10);
    return quota > 0 && period > 0 ? (double)quota / (double)period : INFINITY;
}

// The page cache counts as used, but gives way.
static double group_free_memory(const char *group) {
    return group_number(group, "memory.max", "", INFINITY) -
           group_number(group, "memory.current", "", 0) +
           group_number(group, "memory.stat", "file ", 0);
}

int machine_usable_cores(void) {
    double cores = (double)sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
    double version1 = group_number("/cpu", "cpu.cfs_quota_us", "", INFINITY) /
                      group_number("/cpu", "cpu.cfs_period_us", "", 1);
    return max_int(1, (int)round(fmin(cores, fmin(version1, tightest_limit(group_cores)))));
}

int machine_first_core(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed)) return core;
#endif
    return 0;
}

size_t machine_free_memory(void) {
    double bytes = 1024 * read_number("/proc/meminfo", "MemAvailable", INFINITY);
    bytes = fmin(bytes, tightest_limit(group_free_memory));
    bytes = fmin(bytes, group_number("/memory", "memory.limit_in_bytes", "", INFINITY) -
                            group_number("/memory", "memory.stat", "total_rss ", 0));
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        double mapped = 1024 * read_number("/proc/self/status", "VmSize", 0);
        bytes = fmin(bytes, (double)limit.rlim_cur - mapped);
    }
    return bytes >= (double)PTRDIFF_MAX ? PTRDIFF_MAX : (size_t)fmax(bytes, 0);
}

void machine_cpu_name(char *name, size_t capacity) {
    char model[LINE_BYTES];
    struct utsname system;
    if (read_field("/proc/cpuinfo", "model name", model) && strcmp(model, "unknown") != 0)
        snprintf(name, capacity, "%s", model);
    else
        snprintf(name, capacity, "%s CPU", uname(&system) == 0 ? system.machine : "unknown");
}

HostName machine_host_name(void) {
    HostName name = {""};
    gethostname(name.text, sizeof name.text - 1);
    return name;
}
