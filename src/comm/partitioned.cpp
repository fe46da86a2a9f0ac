#include "comm/partitioned.hpp"

#include <algorithm>

#include "comm/messages.hpp"
#include "comm/requests.hpp"

namespace shoal {
namespace {

// What the receiver learns of the send. The transfer that carries it keeps it alive, since the program may
// free its request first.
struct Terms final : Object {
  struct {
    p2p::Context context = 0;
    Bytes piece_bytes = 0;
    Count pieces = 0;
  } said;
};

class Partitioned : public Request, public p2p::Activity {
 public:
  Error check(int partition) const {
    if (partition >= 0 && partition < own_.number) return {};
    return fail(ErrorClass::arg, "partition = {} is out of range: the request has {} partitions", partition,
                own_.number);
  }

 protected:
  Partitioned(Communicator& comm, Partitions partitions)
      : engine_(comm.engine),
        own_(std::move(partitions)),
        peer_(own_.rank == kProcNull ? kProcNull : comm.job_rank_of(own_.rank)),
        partition_bytes_(own_.count * own_.type->size()) {
    owner = &comm;
    persistent = true;
  }

  // A communicator has no context to spare, so the terms travel in the upper half, as those of
  // Channel::named.
  Ref<Request> exchange_terms(Communicator& comm, int source, p2p::Mode mode) {
    p2p::Envelope envelope = comm.envelope(source, own_.tag);
    envelope.context |= p2p::Context{1} << 63;
    Ref<Request> transfer =
        engine_.prepare(Buffer::raw(&terms_->said, sizeof terms_->said), peer_, envelope, mode);
    transfer->owner = terms_;
    return detail::started(std::move(transfer));
  }

  Buffer elements(Count first, Count count) const {
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(own_.address) + first * own_.type->extent();
    return Buffer::of(reinterpret_cast<const void*>(address), count, own_.type.get());
  }

  p2p::Envelope envelope_of(Count piece) const { return {terms_->said.context, 0, static_cast<int>(piece)}; }

  Ref<Request> prepare_piece(Count piece, const Buffer& buffer, p2p::Mode mode) {
    Ref<p2p::Transfer> transfer = engine_.prepare(buffer, peer_, envelope_of(piece), mode);
    transfer->finished = &finished_;
    return transfer;
  }

  void begin_round() {
    restart();
    finished_ = 0;
    retain();
    engine_.activate(*this);
  }

  // May destroy the request.
  void end_round() {
    for (const Ref<Request>& piece : pieces_)
      if (!error) error = piece->error.copy();
    hook.unlink();
    engine_.complete(*this);
    release();
  }

  void explain_as(diagnosis::Item::Kind kind, int needed, diagnosis::Wait& wait) const {
    const p2p::Context context = static_cast<const Communicator&>(*owner).envelope(0, 0).context;
    wait.add({{needed}}, {kind, p2p::comm_of(context), peer_, own_.tag, own_.number * partition_bytes_});
  }

  p2p::Engine& engine_;
  const Partitions own_;
  const int peer_;
  const Bytes partition_bytes_;
  const Ref<Terms> terms_ = make_ref<Terms>();
  std::vector<Ref<Request>> pieces_;
  Count finished_ = 0;  // pieces, in this round

  using Request::explain;
  void explain(diagnosis::Stall& /*stall*/) override {}  // it acts only on what arrives

 private:
  int awaited() const override { return shm::kNobody; }
};

class PartitionedSend final : public Partitioned {
 public:
  PartitionedSend(Communicator& comm, Partitions partitions) : Partitioned(comm, std::move(partitions)) {
    terms_->said = {coll::fresh_context(engine_, {&peer_, 1}) + 1, partition_bytes_, own_.number};
    if (peer_ != kProcNull) exchange_terms(comm, comm.rank(), p2p::Mode::standard);
  }

  void start() override {
    begin_round();
    pieces_.clear();
    ready_.assign(own_.number, false);
  }

  // Only this rank's own threads can make the missing partitions ready.
  using Partitioned::explain;
  void explain(diagnosis::Wait& wait) const override {
    if (finished_ == own_.number) return Request::explain(wait);
    const bool all_ready = std::find(ready_.begin(), ready_.end(), false) == ready_.end();
    explain_as(diagnosis::Item::Kind::send, all_ready ? peer_ : engine_.node.rank, wait);
  }

  Error send(int partition) {
    SHOAL_TRY(check(partition));
    if (!active) return fail(ErrorClass::request, "request has not been started");
    if (ready_[partition])
      return fail(ErrorClass::arg, "partition = {} has been marked ready already", partition);
    ready_[partition] = true;
    const Buffer data = elements(partition * own_.count, own_.count);
    if (peer_ == kProcNull || engine_.send_now(data, peer_, envelope_of(partition)))
      ++finished_;
    else
      pieces_.emplace_back(prepare_piece(partition, data, p2p::Mode::standard))->start();
    advance();
    return {};
  }

 private:
  bool advance() override {
    if (finished_ < own_.number) return false;
    end_round();
    return true;
  }

  std::vector<bool> ready_;
};

class PartitionedReceive final : public Partitioned {
 public:
  PartitionedReceive(Communicator& comm, Partitions partitions)
      : Partitioned(comm, std::move(partitions)), whole_(elements(0, own_.number * own_.count)) {
    if (peer_ != kProcNull) hearing_ = exchange_terms(comm, own_.rank, p2p::Mode::receive);
  }

  void start() override {
    begin_round();
    posted_ = false;
    advance();
  }

  using Partitioned::explain;
  void explain(diagnosis::Wait& wait) const override {
    if (posted_ && finished_ == std::ssize(pieces_)) return Request::explain(wait);
    explain_as(diagnosis::Item::Kind::receive, peer_, wait);
  }

  bool poll_for(int partition) {
    return !active || engine_.test([&] { return complete || (posted_ && land_partition(partition)); });
  }

 private:
  bool advance() override {
    if (hearing_ && !hearing_->complete) return false;
    const bool posting = !std::exchange(posted_, true);
    if (posting) post();
    if (finished_ < std::ssize(pieces_)) return posting;

    land(0, terms_->said.pieces);
    const Bytes sent = terms_->said.pieces * terms_->said.piece_bytes;
    status = hearing_ ? Status{own_.rank, own_.tag, std::min(sent, whole_.bytes)} : kProcNullStatus;
    if (hearing_ && hearing_->error)
      error = hearing_->error.copy();
    else if (sent > whole_.bytes)
      error = fail(ErrorClass::truncate,
                   "the partitions from rank {} with tag {} have {} bytes, but the receive has room for {}",
                   own_.rank, own_.tag, sent, whole_.bytes);
    end_round();
    return true;
  }

  void post() {
    if (pieces_.empty()) divide();
    if (staging_) landed_.assign(pieces_.size(), false);
    for (const Ref<Request>& piece : pieces_) piece->start();
  }

  // Pieces that end inside an element of a scattered buffer are received into private memory.
  void divide() {
    const Bytes size = own_.type->size();
    if (whole_.layout && size > 0 && terms_->said.piece_bytes % size != 0)
      staging_ = allocate_private(whole_.bytes);
    for (Count piece = 0; piece < terms_->said.pieces; ++piece) {
      const auto [offset, length] = span_of(piece);
      const Buffer place = whole_.layout && !staging_ && size > 0
                               ? elements(offset / size, length / size)
                               : Buffer::raw((staging_ ? staging_.get() : whole_.data) + offset, length);
      pieces_.push_back(prepare_piece(piece, place, p2p::Mode::receive));
    }
  }

  // The offset and length of as much of a piece as the buffer has room for.
  std::pair<Bytes, Bytes> span_of(Count piece) const {
    const Bytes offset = std::min(piece * terms_->said.piece_bytes, whole_.bytes);
    return {offset, std::min(terms_->said.piece_bytes, whole_.bytes - offset)};
  }

  // Empty pieces hold back their share of the partitions all the same.
  bool land_partition(int partition) {
    const auto [length, unit] = terms_->said.piece_bytes > 0
                                    ? std::pair(partition_bytes_, terms_->said.piece_bytes)
                                    : std::pair(terms_->said.pieces, Count{own_.number});
    return land(partition * length / unit,
                std::min(divide_up((partition + 1) * length, unit), terms_->said.pieces));
  }

  // Whether these pieces are in the program's buffer, after putting them there.
  bool land(Count first, Count end) {
    for (Count piece = first; piece < end; ++piece) {
      if (!pieces_[piece]->complete) return false;
      if (staging_ && !landed_[piece]) unstage(piece);
    }
    return true;
  }

  void unstage(Count piece) {
    landed_[piece] = true;
    const auto [offset, length] = span_of(piece);
    if (!engine_.device.holds(whole_))
      whole_.unpack(offset, staging_.get() + offset, length);
    else if (Error failure = engine_.device.write(whole_, offset, staging_.get() + offset, length))
      error = std::move(failure);
  }

  const Buffer whole_;
  Ref<Request> hearing_;  // of the terms; null if there is no peer
  bool posted_ = false;   // in this round
  PrivateBytes staging_;
  std::vector<bool> landed_;
};

}  // namespace

Ref<Request> psend_init(Communicator& comm, Partitions partitions) {
  return make_ref<PartitionedSend>(comm, std::move(partitions));
}

Ref<Request> precv_init(Communicator& comm, Partitions partitions) {
  return make_ref<PartitionedReceive>(comm, std::move(partitions));
}

Error pready(Request& request, int partition) {
  auto* send = dynamic_cast<PartitionedSend*>(&request);
  return send ? send->send(partition) : fail(ErrorClass::request, "request did not come from MPI_Psend_init");
}

Result<bool> parrived(Request& request, int partition) {
  auto* receive = dynamic_cast<PartitionedReceive*>(&request);
  if (!receive) return fail(ErrorClass::request, "request did not come from MPI_Precv_init");
  SHOAL_TRY(receive->check(partition));
  return receive->poll_for(partition);
}

}  // namespace shoal
