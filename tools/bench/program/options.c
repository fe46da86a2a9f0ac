#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum { kMostBytes = 2000000000 };  // Twice as many doubles still fit an int.

static const Family* const kFamilies[] = {
    &kPointToPoint, &kCollectives, &kSteps,        &kDatatypes,       &kOneSided, &kFiles, &kPacking,
    &kMatching,     &kIdle,        &kMoreMessages, &kMoreCollectives, &kObjects,  NULL};

static const char kUsage[] =
    "Usage: shoal run -n RANKS shoal-bench-program [OPTION...] [CASE:BYTES...]\n"
    "Times MPI calls and checks their results. With no case it only starts and ends MPI.\n\n"
    "  --case NAME,...    cases to run at every size; match-reverse or step names all that begin so\n"
    "  --bytes N,...      sizes, in multiples of 8 (8,1000,60000,1000000,64000000)\n"
    "  --memory KIND      host, gpu, pool or mapped (host)\n"
    "  --budget-ms MS     how long to time each case (15)\n"
    "  --limit SECONDS    end the job when a batch of calls takes this long (never)\n"
    "  --steps            time every case as a step\n"
    "  --floor            time the plain loop that bounds a point-to-point case, not MPI\n"
    "  --list             print the cases\n";

static void list_cases(void) {
  for (const Family* const* family = kFamilies; *family; ++family) {
    for (const Case* subject = (*family)->cases; subject->name; ++subject) {
      printf("%-22s %-15s %-6s %-3s%s%s%s\n", subject->name, (*family)->name,
             subject->ranks ? subject->ranks : (*family)->ranks, subject->gauge ? subject->unit : "us",
             subject->unsized ? "" : " sized", (*family)->pair ? " pair" : "",
             subject->floor ? " floor" : "");
    }
  }
}

static double parse_positive(const char* option, const char* text) {
  char* end = NULL;
  const double value = strtod(text, &end);
  if (*end != '\0' || !(value > 0 && value < 1e9))
    die("%s must be a positive number, not '%s'", option, text);
  return value;
}

static void add_item(Options* options, const Family* family, const Case* subject, const char* size) {
  Item item = {family, subject, 0};
  if (!subject->unsized) {
    char* end = NULL;
    const long bytes = strtol(size, &end, 10);
    if ((*end != '\0' && *end != ',') || bytes < 8 || bytes > kMostBytes || bytes % 8 != 0) {
      die("a size must be a multiple of 8 from 8 to %d, not '%.*s'", kMostBytes, (int)strcspn(size, ","),
          size);
    }
    item.count = (int)(bytes / 8);
  } else if (options->memory != &kHostMemory) {
    die("%s has no GPU form", subject->name);
  }
  if (options->floor && !subject->floor) die("%s has no floor", subject->name);

  Item* items = realloc(options->items, (options->item_count + 1) * sizeof item);
  if (!items) die("cannot allocate the list of cases");
  options->items = items;
  items[options->item_count++] = item;
}

static void add_sizes(Options* options, const Family* family, const Case* subject, const char* sizes) {
  for (const char* size = sizes;; ++size) {
    add_item(options, family, subject, size);
    size = strchr(size, ',');
    if (!size || subject->unsized) return;
  }
}

// Adds the cases whose name is `name` followed by `next`, and returns how many there are.
static int add_matches(Options* options, const char* name, char next, const char* sizes) {
  const size_t length = strlen(name);
  int matches = 0;
  for (const Family* const* family = kFamilies; *family; ++family) {
    for (const Case* subject = (*family)->cases; subject->name; ++subject) {
      if (strncmp(subject->name, name, length) != 0 || subject->name[length] != next) continue;
      add_sizes(options, *family, subject, sizes);
      ++matches;
    }
  }
  return matches;
}

static void add_named(Options* options, const char* name, const char* sizes) {
  if (add_matches(options, name, '\0', sizes) == 0 && add_matches(options, name, '-', sizes) == 0) {
    die("no case is named '%s'; --list prints them", name);
  }
}

static const Memory* parse_memory(const char* name) {
  if (strcmp(name, kHostMemory.name) == 0) return &kHostMemory;
  if (strcmp(name, kGpuMemory.name) == 0) return &kGpuMemory;
  if (strcmp(name, kPoolMemory.name) == 0) return &kPoolMemory;
  if (strcmp(name, kMappedMemory.name) == 0) return &kMappedMemory;
  die("--memory must be host, gpu, pool or mapped, not '%s'", name);
}

Options parse_options(int argc, char** argv) {
  static const struct option kOptions[] = {
      {"case", required_argument, NULL, 'c'},   {"bytes", required_argument, NULL, 'b'},
      {"memory", required_argument, NULL, 'm'}, {"budget-ms", required_argument, NULL, 't'},
      {"limit", required_argument, NULL, 'l'},  {"steps", no_argument, NULL, 's'},
      {"floor", no_argument, NULL, 'f'},        {"list", no_argument, NULL, 'L'},
      {"help", no_argument, NULL, 'h'},         {NULL}};
  Options options = {.memory = &kHostMemory, .timing = {.budget = 0.015}};
  char* names = NULL;
  const char* sizes = "8,1000,60000,1000000,64000000";
  for (int option; (option = getopt_long(argc, argv, "h", kOptions, NULL)) != -1;) {
    switch (option) {
      case 'c':
        names = optarg;
        break;
      case 'b':
        sizes = optarg;
        break;
      case 'm':
        options.memory = parse_memory(optarg);
        break;
      case 't':
        options.timing.budget = parse_positive("--budget-ms", optarg) / 1e3;
        break;
      case 'l':
        options.timing.limit = parse_positive("--limit", optarg);
        break;
      case 's':
        options.steps = true;
        break;
      case 'f':
        options.floor = true;
        break;
      case 'L':
        list_cases();
        exit(0);
      case 'h':
        fputs(kUsage, stdout);
        exit(0);
      default:
        die("--help lists the options");
    }
  }
  if (options.floor && options.steps) die("--floor and --steps exclude each other: floors are bare loops");

  while (names) add_named(&options, strsep(&names, ","), sizes);
  for (int i = optind; i < argc; ++i) {
    char* own_sizes = argv[i];
    const char* name = strsep(&own_sizes, ":");
    add_named(&options, name, own_sizes ? own_sizes : sizes);
  }
  return options;
}
