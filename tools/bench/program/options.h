// The measuring program's command line, resolved into the list of what to measure.
#pragma once

#include "case.h"
#include "measure.h"

typedef struct {
  const Family* family;
  const Case* subject;
  int count;  // In doubles; 0 for a case that has no size.
} Item;

typedef struct {
  Item* items;
  int item_count;
  const Memory* memory;
  Timing timing;
  bool floor;
  bool steps;
} Options;

// Exits after --help, --list or a bad argument. Needs no MPI.
Options parse_options(int argc, char** argv);
