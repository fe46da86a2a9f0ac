// libfabric: one reliable datagram endpoint, on which packets are plain messages and blocks are tagged ones.
// GPU memory is never given to it, since every provider wants that registered in its own way.
#include <poll.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "net/library.hpp"

namespace shoal::net {
namespace {

constexpr std::uint32_t kVersion = FI_VERSION(1, 9);
constexpr int kInboxes = 16;
constexpr std::size_t kLargestInjection = 4 * kKiB;
constexpr int kNoPeer = -1;

// Any provider for a fabric beats those that need no special hardware. Of these, one that has reliable
// datagrams of its own beats the same under a utility layer. "net" became "tcp" in libfabric 1.18.
constexpr std::array<std::string_view, 7> kSoftware{"sm2", "shm", "sockets", "udp", "psm3", "tcp", "net"};
constexpr int kHardware = 2 * kSoftware.size();
int merit(const fi_info& info) {
  const std::string_view name = info.fabric_attr->prov_name;
  const std::string_view core = name.substr(0, name.find(';'));
  const auto* found = std::find(kSoftware.begin(), kSoftware.end(), core);
  return static_cast<int>(2 * (found - kSoftware.begin())) + (found != kSoftware.end() && core == name);
}

// Only errno tells of this. A provider over TCP tries to accept for ever, or gives another cause.
bool lacks_descriptors() { return errno == EMFILE || errno == ENFILE; }

class Ofi final : public Transport {
 public:
  explicit Ofi(Listener& listener) : listener_(listener) {}
  ~Ofi() override {
    close(endpoint_);
    close(addresses_);
    close(queue_);
    close(domain_);
    close(fabric_);
    if (found_) fi_freeinfo(found_);
  }

  Error open() {
    errno = 0;
    SHOAL_TRY(library_.check());
    SHOAL_LET(info, choose_provider());
    name = text("ofi {}", info->fabric_attr->prov_name);
    reports_ends = false;
    keeps_order = name == "ofi tcp" || name == "ofi net";
    gathers_ = info->tx_attr->iov_limit >= 2;
    takes_host_memory = merit(*info) == kHardware && info->ep_attr->max_msg_size >= kLargestBlock;
    injection_ = std::min(info->tx_attr->inject_size, kLargestInjection);
    SHOAL_TRY(check("fi_fabric", fi_fabric(info->fabric_attr, &fabric_, nullptr)));
    SHOAL_TRY(check("fi_domain", fi_domain(fabric_, info, &domain_, nullptr)));
    SHOAL_TRY(open_queue());
    fi_av_attr table{.type = FI_AV_TABLE};
    SHOAL_TRY(check("fi_av_open", fi_av_open(domain_, &table, &addresses_, nullptr)));
    SHOAL_TRY(check("fi_endpoint", fi_endpoint(domain_, info, &endpoint_, nullptr)));
    SHOAL_TRY(check("fi_ep_bind", fi_ep_bind(endpoint_, &queue_->fid, FI_TRANSMIT | FI_RECV)));
    SHOAL_TRY(check("fi_ep_bind", fi_ep_bind(endpoint_, &addresses_->fid, 0)));
    SHOAL_TRY(check("fi_enable", fi_enable(endpoint_)));

    std::array<char, 256> own;
    std::size_t length = own.size();
    SHOAL_TRY(check("fi_getname", fi_getname(&endpoint_->fid, own.data(), &length)));
    address.assign(own.data(), length);
    for (Inbox& inbox : inboxes_) {
      inbox.peer = kNoPeer;
      idle_.push_back(&inbox);
    }
    post_inboxes();
    return {};
  }

  Result<Route> connect(int peer, std::string_view other) override {
    fi_addr_t handle = FI_ADDR_NOTAVAIL;
    if (other.size() != address.size() || fi_av_insert(addresses_, other.data(), 1, &handle, 0, nullptr) != 1)
      return fail(ErrorClass::other, "libfabric does not accept its address");
    return Route{peer, handle};
  }

  Start send(Route route, Head head, Body body, Operation* operation) override {
    if (head.size() + body.size() <= injection_) {
      std::array<std::byte, kLargestInjection> whole;
      std::copy(body.begin(), body.end(), std::copy(head.begin(), head.end(), whole.begin()));
      return outcome(route.peer, fi_inject(endpoint_, whole.data(), head.size() + body.size(), route.handle),
                     Start::done);
    }
    if (!operation) return Start::refused;
    if (!gathers_) return send_copy(route, head, body, operation);
    const std::array parts{iovec{const_cast<std::byte*>(head.data()), head.size()},
                           iovec{const_cast<std::byte*>(body.data()), body.size()}};
    return outcome(route.peer,
                   fi_sendv(endpoint_, parts.data(), nullptr, body.empty() ? 1 : 2, route.handle, operation));
  }

  Start send_bulk(Route route, std::uint32_t tag, Block block, Operation& operation) override {
    return outcome(route.peer,
                   fi_tsend(endpoint_, block.data, block.bytes, nullptr, route.handle, tag, &operation));
  }

  Start receive_bulk(std::uint32_t tag, Block block, Operation& operation) override {
    return outcome(operation.peer,
                   fi_trecv(endpoint_, block.data, block.bytes, nullptr, FI_ADDR_UNSPEC, tag, 0, &operation));
  }

  void abandon(Operation& operation) override { fi_cancel(&endpoint_->fid, &operation); }

  bool progress() override {
    std::array<fi_cq_msg_entry, kInboxes> entries;
    errno = 0;
    const ssize_t count = fi_cq_read(queue_, entries.data(), entries.size());
    if (lacks_descriptors()) listener_.deafened(system_error("libfabric cannot take a connection"));
    for (ssize_t i = 0; i < count; ++i) complete(entries[i].op_context, static_cast<Bytes>(entries[i].len));
    if (fi_cq_err_entry failure{}; count == -FI_EAVAIL && fi_cq_readerr(queue_, &failure, 0) > 0) {
      const auto* operation = static_cast<Operation*>(failure.op_context);
      if (operation && operation->peer != kNoPeer)
        listener_.broken(operation->peer, fi_strerror(failure.err));
      if (operation) complete(failure.op_context, -1);
    }
    post_inboxes();
    return count > 0 || count == -FI_EAVAIL;
  }

  Sleep prepare_to_sleep() override {
    fid* queue = &queue_->fid;
    const int status = descriptor < 0 ? -FI_ENOSYS : fi_trywait(fabric_, &queue, 1);
    if (status == -FI_EAGAIN) return Sleep::not_yet;
    // This provider's fi_trywait() does nothing. Only a blocking read clears its descriptor.
    if (pollfd stale{descriptor, POLLIN}; name == "ofi net" && poll(&stale, 1, 0) > 0) {
      fi_cq_sread(queue_, nullptr, 0, nullptr, 1);
      return Sleep::not_yet;
    }
    return std::exchange(refused_, false) || status != FI_SUCCESS ? Sleep::lightly : Sleep::deeply;
  }

 private:
  struct Inbox : Operation {
    std::array<std::byte, kHeadBytes + kLargestBody> bytes;
  };

  template <class Object>
  static void close(Object* object) {
    if (object) fi_close(&object->fid);
  }

  Error check(std::string_view call, int status) const {
    if (status != FI_SUCCESS && lacks_descriptors()) return system_error(call);
    return status == FI_SUCCESS ? Error() : fail(ErrorClass::other, "{}: {}", call, fi_strerror(-status));
  }

  Result<fi_info*> choose_provider() {
    fi_info* hints = fi_dupinfo(nullptr);
    if (!hints) throw std::bad_alloc();
    hints->caps = FI_MSG | FI_TAGGED;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;  // Operation::scratch
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    const int status = fi_getinfo(kVersion, nullptr, nullptr, 0, hints, &found_);
    fi_freeinfo(hints);
    SHOAL_TRY(check("fi_getinfo", status));
    fi_info* best = found_;
    for (fi_info* info = found_; info; info = info->next)
      if (merit(*info) > merit(*best)) best = info;
    return best;
  }

  // Without a descriptor, the rank sleeps in short naps.
  Error open_queue() {
    fi_cq_attr attributes{.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(domain_, &attributes, &queue_, nullptr) == FI_SUCCESS)
      return check("fi_control", fi_control(&queue_->fid, FI_GETWAIT, &descriptor));
    attributes.wait_obj = FI_WAIT_NONE;
    return check("fi_cq_open", fi_cq_open(domain_, &attributes, &queue_, nullptr));
  }

  Start outcome(int peer, ssize_t status, Start success = Start::begun) {
    if (status == FI_SUCCESS) return success;
    if (status != -FI_EAGAIN) listener_.broken(peer, fi_strerror(static_cast<int>(-status)));
    refused_ = true;
    return Start::refused;
  }

  Start send_copy(Route route, Head head, Body body, Operation* operation) {
    std::vector<std::byte> whole(head.size() + body.size());
    std::copy(body.begin(), body.end(), std::copy(head.begin(), head.end(), whole.begin()));
    const Start start =
        outcome(route.peer, fi_send(endpoint_, whole.data(), whole.size(), nullptr, route.handle, operation));
    if (start == Start::begun) copies_[operation] = std::move(whole);
    return start;
  }

  void complete(void* context, Bytes bytes) {
    auto& operation = *static_cast<Operation*>(context);
    if (!gathers_) copies_.erase(&operation);
    if (operation.peer != kNoPeer) return listener_.ended(operation, bytes);
    auto& inbox = static_cast<Inbox&>(operation);
    if (bytes >= kHeadBytes)
      listener_.arrived(Body(inbox.bytes).first<kHeadBytes>(),
                        Body(inbox.bytes).first(bytes).subspan(kHeadBytes));
    idle_.push_back(&inbox);
  }

  void post_inboxes() {
    for (; !idle_.empty(); idle_.pop_back()) {
      Inbox& inbox = *idle_.back();
      Operation* context = &inbox;
      if (fi_recv(endpoint_, inbox.bytes.data(), inbox.bytes.size(), nullptr, FI_ADDR_UNSPEC, context) != 0)
        break;
    }
  }

  Library library_{"libfabric.so.1"};
  SHOAL_IMPORT(fi_dupinfo);
  SHOAL_IMPORT(fi_fabric);
  SHOAL_IMPORT(fi_freeinfo);
  SHOAL_IMPORT(fi_getinfo);
  SHOAL_IMPORT(fi_strerror);

  Listener& listener_;
  fi_info* found_ = nullptr;
  fid_fabric* fabric_ = nullptr;
  fid_domain* domain_ = nullptr;
  fid_cq* queue_ = nullptr;
  fid_av* addresses_ = nullptr;
  fid_ep* endpoint_ = nullptr;
  std::size_t injection_ = 0;  // the longest packet that is copied as it is sent
  bool refused_ = false;       // since the last sleep; no event says when to try again
  bool gathers_ = true;        // a head and a body may lie apart
  std::map<Operation*, std::vector<std::byte>> copies_;  // if not
  std::vector<Inbox*> idle_;
  std::array<Inbox, kInboxes> inboxes_;
};

}  // namespace

Opened open_ofi(Listener& listener) {
  auto transport = std::make_unique<Ofi>(listener);
  SHOAL_TRY(transport->open());
  return {std::move(transport)};
}

}  // namespace shoal::net
