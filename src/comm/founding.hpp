// The steps that the constructors of communicators and topologies share. The collective ones run over all
// members, which for an intercommunicator means both groups.
#pragma once

#include <span>

#include "coll/collectives.hpp"
#include "comm/communicator.hpp"

namespace shoal {

// Plain data as one side of a collective.
coll::Side bytes_side(const Communicator& comm, const void* data, std::size_t bytes);
// `root` is a place in the roster.
Error broadcast(Communicator& comm, int root, void* data, std::size_t bytes);

// Fails unless `comm`, which the call names `argument`, is an intracommunicator that is ready for use.
Error check_intra(const Communicator& comm, std::string_view argument = "comm");

NewCommunicator found(Process& process, Roster roster, ErrorHandler& handler, const Charters& charters);

// A communicator of the first `size` members, for the price of one broadcast. It is null on the others.
NewCommunicator found_on_first(Communicator& comm, int size);

// A communicator for each color but kUndefined, ordered by key and then by the roster. If `inter`, it keeps
// the two groups of `comm` apart, and is null for a color that only one of them has.
NewCommunicator found_by_color(Communicator& comm, int color, int key, bool inter);

// Messages between processes that share no communicator yet.
struct Channel {
  p2p::Engine& engine;
  p2p::Context context;
  int tag;

  static Channel on(const Communicator& comm, Traffic traffic, int tag) {
    return {comm.engine, comm.envelope(0, tag, traffic).context, tag};
  }
  static Channel named(p2p::Engine& engine, std::string_view stringtag, Traffic traffic);

  Error send(int to, const void* data, std::size_t bytes) const;
  Error receive(int from, void* data, std::size_t bytes) const;
  p2p::Envelope envelope(int from, int to) const;
};

// Involves the members of `group` alone, and is null on any other rank.
NewCommunicator found_on_group(Process& process, const Group& group, const Channel& channel,
                               ErrorHandler& handler);

}  // namespace shoal
