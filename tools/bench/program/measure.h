// Times one case, checks its data and prints its row. The driver reads these rows, one for each case and
// size in the order asked for, so their columns are an interface.
#pragma once

#include "case.h"

typedef struct {
  double budget;  // Seconds that the timed batch should last.
  double limit;   // Seconds after which a batch ends the job with a row marked as a bound; 0 for never.
} Timing;

void print_heading(void);

// Collective. Returns whether the data was right on every rank.
bool measure(const Case* subject, Run* run, Timing timing);
