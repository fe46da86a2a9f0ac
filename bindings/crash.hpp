// What a rank leaves in its journal when it crashes, or exits without finalizing, for the launcher to report.
#pragma once

namespace shoal::bindings {

// Handles each fatal signal that has its default action. The process still dies of the signal.
void watch_for_crashes();

}  // namespace shoal::bindings
