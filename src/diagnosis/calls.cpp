#include "diagnosis/calls.hpp"

#include <algorithm>

#include "datatype/op.hpp"
#include "job/system.hpp"

namespace shoal::diagnosis {

bool Function::has(std::string_view argument) const {
  const std::string_view all = arguments;
  for (std::size_t at = 1; (at = all.find(argument, at)) != std::string_view::npos; ++at)
    if (all[at - 1] == ' ' && all[at + argument.size()] == ' ') return true;
  return false;
}

std::string place_of(const Frame& frame) {
  if (!frame.place.empty()) return frame.place;
  return frame.function.empty() ? frame.module : text("{} in {}", frame.function, frame.module);
}

Scene::Scene(std::vector<Snapshot> ranks, std::span<const Function> functions, Symbolizer symbolizer)
    : ranks(std::move(ranks)), functions_(functions), symbolizer_(std::move(symbolizer)) {}

const Function& Scene::function(const Record& call) const {
  static constexpr Function kUnknown{"an unknown call", " "};
  return call.head.function < functions_.size() ? functions_[call.head.function] : kUnknown;
}

std::string Scene::datatype(std::uint8_t builtin) const {
  if (builtin == Collective::kUnknown) return "";
  return builtin < kBuiltinCount ? builtins_[static_cast<Builtin>(builtin)].name() : "derived";
}

// Empty if the record does not tell.
std::string Scene::value(int rank, const Record& call, std::string_view argument, Peers peers) const {
  const Spellings& spellings = ranks[rank].spellings;
  if (argument == "dest" || argument == "source") {
    const int peer = call.halves[argument == "source"].peer;
    if (peer == spellings.proc_null) return "MPI_PROC_NULL";
    if (peer == spellings.any_source) return "MPI_ANY_SOURCE";
    return peers == Peers::relative ? text("rank{:+}", Count{peer} - rank) : text("{}", peer);
  }
  if (argument.ends_with("tag")) {
    const int tag = call.halves[argument == "recvtag" || !function(call).has("dest")].tag;
    return tag == spellings.any_tag ? "MPI_ANY_TAG" : text("{}", tag);
  }
  if (!call.head.collective) return "";
  const Collective& collective = call.collective;
  const bool received = !argument.starts_with("send");
  if (argument.ends_with("count")) return text("{}", collective.counts[received]);
  if (argument.ends_with("type")) return datatype(collective.datatypes[received]);
  if (argument == "op")
    return collective.op < kOpKindCount ? std::string(op_name(static_cast<OpKind>(collective.op))) : "";
  if (collective.root >= 0) return text("{}", collective.root);
  return collective.root == kRoot ? "MPI_ROOT" : "MPI_PROC_NULL";
}

std::string Scene::arguments(int rank, const Record& call, Peers peers) const {
  std::string words;
  for (const std::string_view argument : job::split(function(call).arguments, ' ')) {
    if (argument.empty()) continue;
    if (const std::string given = value(rank, call, argument, peers); !given.empty())
      words += text("{}{}={}", words.empty() ? "" : ", ", argument, given);
  }
  return words;
}

std::string Scene::describe(int rank, const Record& call, Peers peers) const {
  std::string words = function(call).name;
  if (const std::string list = arguments(rank, call, peers); !list.empty()) words += text("({})", list);
  if (call.head.collective) words += text(" (collective {})", call.collective.sequence);
  return words;
}

std::vector<Frame> Scene::frames(int rank, std::span<const Address> stack) const {
  std::vector<Frame> all;
  for (const Address address : stack)
    for (Frame& frame : symbolizer_(ranks[rank], address)) all.push_back(std::move(frame));
  return all;
}

std::string Scene::locate(int rank, const Record& call, std::span<const Address> stack) const {
  if (const std::string& places = ranks[rank].places; call.site < places.size())
    return places.substr(call.site, places.find('\0', call.site) - call.site);
  const Address site = call.site - 1;
  const std::span callers(std::find(stack.begin(), stack.end(), site), stack.end());
  for (const Address& address : callers.empty() ? std::span(&site, 1) : callers)
    for (const Frame& frame : frames(rank, {&address, 1}))
      if (!frame.plumbing) return place_of(frame);
  const std::vector<Frame> wrapper = frames(rank, {&site, 1});
  return wrapper.empty() ? "" : place_of(wrapper.front());
}

std::vector<int> Scene::awaited(int rank, const Wait& wait) const {
  std::set<int> found;
  for (const Need& need : wait.needs) found.insert(need.each.begin(), need.each.end());
  for (int other = 0; other < size(); ++other) {
    const Stall* stall = ranks[other].stall();
    if (wait.finalizing && other != rank && !(stall && stall->finalizing())) found.insert(other);
    for (const Need& need : wait.needs) {
      const Comm* comm = stall && need.every_member ? stall->comm(need.comm) : nullptr;
      if (comm && comm->begun < need.sequence) found.insert(other);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace shoal::diagnosis
