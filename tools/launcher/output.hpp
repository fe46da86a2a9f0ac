// Carries the ranks' output to its destinations, a whole line at a time. It runs on a thread of its own, so
// that a reader who stalls delays neither signals nor the end of a failed job.
//
// A line that stays unfinished, such as a prompt, is shown after a moment. Other ranks then wait a little for
// it to end, and after that start on a new line. What a single rank writes arrives byte for byte.
#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "launcher/loop.hpp"
#include "launcher/spawn.hpp"

namespace shoal::launcher {

class Output {
 public:
  explicit Output(OutputOptions options);

  // The ends that the rank gets as its standard output and standard error. After start(), further ones for a
  // job that it spawns.
  Result<std::array<job::Descriptor, 2>> open_for(int rank);

  Error start();

  // Once the ranks have ended: delivers what is left. Their stray processes have `patience` to close their
  // output.
  Error finish(Clock::duration patience);

  // Shows the launcher's own words on standard error, on a fresh line. Only after finish().
  void report(std::string_view lines);

 private:
  struct Stream;

  // The state of a terminal or file, which two descriptors may lead to.
  struct Destination {
    const Stream* unfinished = nullptr;  // whose line is open
    Clock::time_point reserved_until;
  };

  struct Sink {
    int descriptor;
    Destination* destination;
  };

  struct File {
    job::Descriptor descriptor;
    Destination destination;
  };

  struct Stream {
    int rank = 0;
    int owner = 0;  // tells a rank from the jobs that it has spawned
    job::Descriptor source;
    std::string prefix;
    std::vector<Sink> sinks;
    std::string pending;  // the start of a line
    Clock::time_point show_at;
    bool line_open = false;  // part of its current line has been shown
  };

  Result<Sink> open_file(const std::string& path);
  Result<job::Descriptor> open_stream(int rank, int channel);
  void take_over();
  void relay();
  Clock::time_point held_until(const Stream& stream) const;
  std::size_t read_from(Stream& stream);
  void drain(Stream& stream);
  void show(Stream& stream, std::size_t length);
  std::string label(const Stream& stream, std::string_view bytes, bool continues) const;

  OutputOptions options_;
  bool same_destination_;
  Destination standard_[2];
  std::map<std::string, File> files_;
  std::list<Stream> streams_;  // the thread's, while it runs
  std::list<Stream> opened_;   // for it to take over
  std::mutex opening_;
  int owners_ = 0;
  Pipe finishing_;  // carries the patience to the thread; an endless one only wakes it
  Error failure_;
  std::thread thread_;
};

}  // namespace shoal::launcher
