#include "comm/requests.hpp"

namespace shoal {
namespace {

class Joint final : public Request, public p2p::Activity {
 public:
  Joint(p2p::Engine& engine, std::vector<Ref<Request>> parts, Request* reporter, PrivateBytes copy)
      : engine_(engine), parts_(std::move(parts)), reporter_(reporter), copy_(std::move(copy)) {}

  Error cancel() override {
    if (complete) return {};
    if (!reporter_) return Request::cancel();
    SHOAL_TRY(reporter_->cancel());
    if (!reporter_->status.cancelled) return {};
    for (const Ref<Request>& part : parts_) SHOAL_TRY(part->cancel());
    return {};
  }

  void start() override {
    restart();
    if (settle()) return;
    retain();
    engine_.activate(*this);
  }

  // All its parts must complete, so any that has not is enough to hold it up.
  void explain(diagnosis::Wait& wait) const override {
    for (const Ref<Request>& part : parts_)
      if (!part->complete) return part->explain(wait);
    Request::explain(wait);
  }

 private:
  void explain(diagnosis::Stall& /*stall*/) override {}  // it does nothing for other ranks

  bool advance() override {
    if (!settle()) return false;
    hook.unlink();
    release();
    return true;
  }
  int awaited() const override { return shm::kNobody; }

  bool settle() {
    for (; next_ < parts_.size(); ++next_) {
      if (!parts_[next_]->complete) return false;
      if (!error) error = parts_[next_]->error.copy();
    }
    if (reporter_) status = reporter_->status;
    parts_.clear();
    copy_.reset();
    engine_.complete(*this);
    return true;
  }

  p2p::Engine& engine_;
  std::vector<Ref<Request>> parts_;
  std::size_t next_ = 0;  // those before it are complete
  Request* reporter_;
  PrivateBytes copy_;
};

}  // namespace

Error pack_whole(p2p::Engine& engine, const Buffer& buffer, std::byte* to) {
  if (engine.device.holds(buffer)) return engine.device.read(buffer, 0, to, buffer.bytes);
  buffer.pack(0, to, buffer.bytes);
  return {};
}

Error await(p2p::Engine& engine, Request& request, Status& status) {
  engine.wait_for(request);
  status = request.status;
  return std::move(request.error);
}

Ref<Request> join(p2p::Engine& engine, Object* owner, std::vector<Ref<Request>> parts, Request* reporter,
                  PrivateBytes copy) {
  Ref<Request> joint = make_ref<Joint>(engine, std::move(parts), reporter, std::move(copy));
  joint->owner = owner;
  joint->start();
  return joint;
}

}  // namespace shoal
