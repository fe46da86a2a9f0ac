#include "measure.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "support.h"

enum {
  kMostGrowth = 32,  // A short batch says little about a much longer one.
  kPipelineGrowth = 4,
  kFewCalls = 32,
  kSmallCount = 2048,
  kBoundStatus = 3,
};

typedef struct {
  char text[160];
} Row;

typedef struct {
  long calls;
  double seconds;
} Batch;

static Row row_if_stopped;

void print_heading(void) {
  printf("%-22s %-6s %5s %10s %10s %14s %-4s %s\n", "# case", "memory", "ranks", "bytes", "calls", "value",
         "unit", "status");
}

static Row format_row(const Case* subject, const Run* run, long calls, double value, const char* status) {
  Row row = {""};
  if (run->rank != 0) return row;
  snprintf(row.text, sizeof row.text, "%-22s %-6s %5d %10zu %10ld %14.4f %-4s %s\n", subject->name,
           run->memory->name, run->ranks, run->count * sizeof(double), calls, value,
           subject->gauge ? subject->unit : "us", status);
  return row;
}

static void print_row(Row row) {
  fputs(row.text, stdout);
  fflush(stdout);
}

static void stop(int signal_number) {
  (void)signal_number;
  const ssize_t written = write(STDOUT_FILENO, row_if_stopped.text, strlen(row_if_stopped.text));
  _exit(written < 0 ? 2 : kBoundStatus);
}

static void set_alarm(double seconds) {
  const long microseconds = (long)(seconds * 1e6);
  const struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
  setitimer(ITIMER_REAL, &timer, NULL);
}

static double microseconds_each(const Run* run, double seconds, long calls) {
  return seconds * 1e6 / (double)(calls * run->operations);
}

static void call_repeatedly(const Case* subject, Run* run, long calls) {
  if (!subject->step) {
    for (long i = 0; i < calls; ++i) subject->call(run);
    return;
  }
  for (long i = 0; i < calls; ++i) {
    run->shift = (run->shift + kShiftUnit) % kShiftLimit;
    run->memory->rewrite(run->in, run->in_count, run->shift);
    subject->call(run);
    run->memory->read(run->out, run->out_count);
  }
}

// Seconds that the slowest rank took, which for a one-way collective is the last to receive.
static double time_batch(const Case* subject, Run* run, long calls, double limit) {
  largest(0);
  if (limit > 0) {
    row_if_stopped = format_row(subject, run, calls, microseconds_each(run, limit, calls), "bound");
    signal(SIGALRM, stop);
    // The other ranks leave later, so that rank 0's row is out before the launcher ends the job.
    set_alarm(run->rank == 0 ? limit : limit + 1);
  }
  const double start = seconds_now();
  call_repeatedly(subject, run, calls);
  const double seconds = largest(seconds_now() - start);
  set_alarm(0);
  return seconds;
}

static Batch time_fresh_batch(const Case* subject, Run* run, long calls, double limit) {
  static unsigned generation;
  run->generation = ++generation;
  run->shift = 0;
  run->calls = calls;
  if (subject->reset) subject->reset(run);
  run->memory->fill(run->in, run->in_count, origin(run, run->rank));
  return (Batch){calls, time_batch(subject, run, calls, limit)};
}

// The first call warms up on whatever the buffers hold, and each later batch has new input, so a result left
// by an earlier batch fails the check. Only a batch that was planned to fill the budget and then did so
// counts: a short one that happened to be interrupted does not.
static Batch fill_budget(const Case* subject, Run* run, Timing timing) {
  Batch batch = {1, time_batch(subject, run, 1, timing.limit)};
  for (;;) {
    const double wanted = (double)batch.calls * timing.budget / batch.seconds;
    const bool full = wanted < (double)(batch.calls * kMostGrowth);
    batch = time_fresh_batch(subject, run, full ? (long)wanted + 1 : batch.calls * kMostGrowth, timing.limit);
    if (full && batch.seconds >= timing.budget / 2) return batch;
  }
}

// With more ranks than cores, one small one-way call can fill the budget just by waiting for every rank to be
// scheduled, where hundreds in a row would take no longer. So go on while calls keep getting much cheaper.
static Batch fill_pipeline(const Case* subject, Run* run, Batch batch, double limit) {
  const double longest = limit > 0 ? limit / (2 * kPipelineGrowth) : 1;
  for (bool cheaper = true; cheaper && batch.seconds < longest;) {
    const Batch longer = time_fresh_batch(subject, run, batch.calls * kPipelineGrowth, limit);
    cheaper = longer.seconds < batch.seconds * kPipelineGrowth / 2;
    batch = longer;
  }
  return batch;
}

bool measure(const Case* subject, Run* run, Timing timing) {
  if (subject->gauge) {
    largest(0);
    print_row(format_row(subject, run, 1, largest(subject->gauge(run)), "ok"));
    return true;
  }

  Batch batch = fill_budget(subject, run, timing);
  if (subject->one_way && batch.calls < kFewCalls && run->count <= kSmallCount) {
    batch = fill_pipeline(subject, run, batch, timing.limit);
  }

  const bool right_here =
      !subject->check || subject->check(run, run->memory->view_on_host(run->out, run->out_count));
  const bool right = largest(right_here ? 0 : 1) == 0;
  const double value = right ? microseconds_each(run, batch.seconds, batch.calls) : 0;
  print_row(format_row(subject, run, batch.calls, value, right ? "ok" : "wrong"));
  return right;
}
