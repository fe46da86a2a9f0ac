#include "launcher/output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>

#include "job/protocol.hpp"
#include "launcher/hosts.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kPromptDelay = 50ms;
constexpr auto kOpenLineReservation = 1s;
constexpr auto kEndless = Clock::duration::max();
constexpr std::size_t kLongestHeldLine = 4 << 20;
constexpr std::size_t kLargestPipe = 1 << 20;

// Hydra's patterns. %g and %p, its process group and proxy, are always 0; %s is the stream.
std::string expand_pattern(std::string_view pattern, int rank, int channel) {
  std::string expanded;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view code = pattern.substr(i, 2);
    if (code == "%r") {
      expanded += std::to_string(rank);
    } else if (code == "%h") {
      expanded += host_name();
    } else if (code == "%s") {
      expanded += channel == 0 ? "stdout" : "stderr";
    } else if (code == "%g" || code == "%p") {
      expanded += '0';
    } else {
      expanded += code[0];
      if (code != "%%") continue;
    }
    ++i;
  }
  return expanded;
}

bool same_file(int first, int second) {
  struct stat a {};
  struct stat b {};
  return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// A rank whose output ends at a terminal gets one too, so that it buffers and colours as it would alone.
Result<Pipe> open_channel(int destination) {
  termios modes{};
  if (tcgetattr(destination, &modes) != 0) return open_pipe();
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Pipe terminal{job::Descriptor(posix_openpt(kFlags))};
  if (terminal.reader && unlockpt(terminal.reader.get()) == 0)
    terminal.writer = job::Descriptor(ioctl(terminal.reader.get(), TIOCGPTPEER, kFlags));
  if (!terminal.writer) return open_pipe();  // terminals are a limited resource
  cfmakeraw(&modes);
  tcsetattr(terminal.writer.get(), TCSANOW, &modes);
  if (winsize size{}; ioctl(destination, TIOCGWINSZ, &size) == 0)
    ioctl(terminal.writer.get(), TIOCSWINSZ, &size);
  return terminal;
}

std::string timestamp() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  char buffer[32];
  return {buffer, std::strftime(buffer, sizeof buffer, "[%F %T]", localtime_r(&now, &local))};
}

}  // namespace

Output::Output(OutputOptions options)
    : options_(std::move(options)), same_destination_(same_file(STDOUT_FILENO, STDERR_FILENO)) {}

Result<Output::Sink> Output::open_file(const std::string& path) {
  File& file = files_[path];
  if (!file.descriptor) {
    for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1))
      mkdir(path.substr(0, end).c_str(), 0777);
    file.descriptor = job::Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file.descriptor) return system_error("cannot write " + path);
  }
  return Sink{file.descriptor.get(), &file.destination};
}

Result<job::Descriptor> Output::open_stream(int rank, int channel) {
  Stream& stream = opened_.emplace_back();
  stream.rank = rank;
  stream.owner = owners_;
  stream.prefix = expand_pattern(options_.prefix, rank, channel);
  const std::string& pattern = options_.file[channel];
  if (!pattern.empty()) {
    SHOAL_LET(sink, open_file(expand_pattern(pattern, rank, channel)));
    stream.sinks.push_back(sink);
  }
  if (pattern.empty() || options_.also_show)
    stream.sinks.push_back({STDOUT_FILENO + channel, &standard_[same_destination_ ? 0 : channel]});
  SHOAL_LET(pipe, open_channel(stream.sinks.front().descriptor));
  stream.source = std::move(pipe.reader);
  fcntl(stream.source.get(), F_SETFL, O_NONBLOCK);
  return std::move(pipe.writer);
}

Result<std::array<job::Descriptor, 2>> Output::open_for(int rank) {
  const std::lock_guard guard(opening_);
  if (thread_.joinable() && opened_.empty()) job::write_all(finishing_.writer.get(), job::bytes_of(kEndless));
  ++owners_;
  SHOAL_LET(out, open_stream(rank, 0));
  // Where nothing tells the two apart, one pipe keeps them in the order in which they were written.
  const bool alike = same_destination_ && options_.file[0].empty() && options_.file[1].empty() &&
                     opened_.back().prefix == expand_pattern(options_.prefix, rank, 1);
  if (options_.merge || alike) {
    job::Descriptor copy(fcntl(out.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) return system_error("cannot open standard error");
    return std::array{std::move(out), std::move(copy)};
  }
  SHOAL_LET(err, open_stream(rank, 1));
  return std::array{std::move(out), std::move(err)};
}

Error Output::start() {
  SHOAL_LET(pipe, open_pipe());
  finishing_ = std::move(pipe);
  thread_ = std::thread(&Output::relay, this);
  return {};
}

Error Output::finish(Clock::duration patience) {
  if (thread_.joinable()) {
    job::write_all(finishing_.writer.get(), job::bytes_of(patience));
    thread_.join();
  }
  take_over();
  for (Stream& stream : streams_) drain(stream);
  return std::move(failure_);
}

void Output::report(std::string_view lines) {
  if (lines.empty()) return;
  const bool open_line = std::exchange(standard_[same_destination_ ? 0 : 1].unfinished, nullptr) != nullptr;
  job::write_all(STDERR_FILENO, text("{}{}", open_line ? "\n" : "", lines));
}

// Drops the streams that have ended, unless a destination remembers their unfinished line.
void Output::take_over() {
  streams_.remove_if([](const Stream& stream) { return !stream.source && !stream.line_open; });
  const std::lock_guard guard(opening_);
  streams_.splice(streams_.end(), opened_);
}

void Output::relay() {
  Clock::time_point give_up = kNever;
  std::vector<pollfd> watched;
  for (Clock::time_point now = Clock::now(); now < give_up;) {
    Clock::time_point wake = give_up;
    bool any_open = false;
    watched.clear();
    take_over();
    for (const Stream& stream : streams_) {
      const Clock::time_point held = held_until(stream);
      any_open = any_open || stream.source;
      if (held > now || !stream.pending.empty()) wake = std::min(wake, held > now ? held : stream.show_at);
      watched.push_back({held > now ? -1 : stream.source.get(), POLLIN, 0});
    }
    if (!any_open && give_up != kNever) return;
    watched.push_back({finishing_.reader.get(), POLLIN, 0});
    // It refuses more descriptors than the process may open, and that limit can be lowered from outside.
    if (poll(watched.data(), watched.size(), milliseconds_until(wake)) < 0 && errno != EINTR)
      for (pollfd& one : watched) poll(&one, 1, 1);

    now = Clock::now();
    if (Clock::duration patience{}; watched.back().revents &&
                                    read(watched.back().fd, &patience, sizeof patience) > 0 &&
                                    patience != kEndless)
      give_up = now + patience;
    auto next = watched.begin();
    for (Stream& stream : streams_) {
      const pollfd& seen = *next++;
      if (!stream.source || held_until(stream) > now) continue;
      if (seen.revents) {
        read_from(stream);
      } else if (seen.fd >= 0 && stream.show_at <= now) {
        show(stream, stream.pending.size());
      }
    }
  }
}

Clock::time_point Output::held_until(const Stream& stream) const {
  Clock::time_point until;
  for (const Sink& sink : stream.sinks) {
    const Stream* holder = sink.destination->unfinished;
    if (holder && holder->source && holder->owner != stream.owner)
      until = std::max(until, sink.destination->reserved_until);
  }
  return until;
}

std::size_t Output::read_from(Stream& stream) {
  char chunk[64 << 10];
  const ssize_t got = read(stream.source.get(), chunk, sizeof chunk);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  if (got <= 0) {
    stream.source = {};
    show(stream, stream.pending.size());
    return 0;
  }
  const std::string_view bytes(chunk, got);
  const std::size_t before = stream.pending.size();
  const std::size_t last_end = bytes.rfind('\n');
  stream.pending += bytes;
  // A progress bar never pauses, so the wait counts from the start of the line.
  if (before == 0 || last_end != std::string_view::npos) stream.show_at = Clock::now() + kPromptDelay;
  if (last_end != std::string_view::npos) {
    show(stream, before + last_end + 1);
  } else if (stream.pending.size() >= kLongestHeldLine) {
    show(stream, stream.pending.size());
  }
  return got;
}

// Takes what the pipe can have held, and no more: a stray process may go on writing for ever.
void Output::drain(Stream& stream) {
  for (std::size_t total = 0, got = 1; stream.source && got > 0 && total < kLargestPipe; total += got)
    got = read_from(stream);
  stream.source = {};
  show(stream, stream.pending.size());
}

void Output::show(Stream& stream, std::size_t length) {
  if (length == 0) return;
  const std::string_view bytes = std::string_view(stream.pending).substr(0, length);
  for (const Sink& sink : stream.sinks) {
    Destination& destination = *sink.destination;
    const bool continues = destination.unfinished == &stream;
    const bool labelled = options_.timestamps || !stream.prefix.empty();
    const bool written = (continues || !destination.unfinished || job::write_all(sink.descriptor, "\n")) &&
                         job::write_all(sink.descriptor, labelled ? label(stream, bytes, continues) : bytes);
    if (!written) {
      // The rank now gets SIGPIPE, as it would from a reader that has gone. Any other cause means lost
      // output.
      if (errno != EPIPE && !failure_)
        failure_ = system_error(text("cannot write the output of rank {}", stream.rank));
      stream.source = {};
    }
    // Once for each line, so that one that never ends cannot silence the other ranks.
    if (!bytes.ends_with('\n') && !stream.line_open)
      destination.reserved_until = Clock::now() + kOpenLineReservation;
    destination.unfinished = bytes.ends_with('\n') ? nullptr : &stream;
  }
  stream.line_open = !bytes.ends_with('\n');
  stream.pending.erase(0, stream.source ? length : std::string::npos);
}

std::string Output::label(const Stream& stream, std::string_view bytes, bool continues) const {
  const std::string prefix = (options_.timestamps ? timestamp() : "") + stream.prefix;
  std::string labelled;
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    if (!std::exchange(continues, false)) labelled += prefix;
    labelled += bytes.substr(0, length);
    bytes.remove_prefix(length);
  }
  return labelled;
}

}  // namespace shoal::launcher
