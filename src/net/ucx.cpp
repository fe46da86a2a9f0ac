// UCX: packets are active messages, and blocks are tagged ones, which it moves by RDMA where it can.
#include <ucp/api/ucp.h>

#include <deque>

#include "net/library.hpp"

namespace shoal::net {
namespace {

constexpr unsigned kPacketId = 0;

class Ucx final : public Transport {
 public:
  explicit Ucx(Listener& listener) : listener_(&listener) { name = "ucx"; }

  // Far peers have acknowledged all that matters, and a gentler close would wait for each of them.
  ~Ucx() override {
    listener_ = nullptr;
    const ucp_request_param_t force{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                    .flags = UCP_EP_CLOSE_FLAG_FORCE};
    for (const Endpoint& endpoint : endpoints_) {
      void* request = ucp_ep_close_nbx(endpoint.handle, &force);
      if (!UCS_PTR_IS_PTR(request)) continue;
      while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
      ucp_request_free(request);
    }
    if (worker_) ucp_worker_destroy(worker_);
    if (context_) ucp_cleanup(context_);
  }

  Error open() {
    SHOAL_TRY(library_.check());
    const ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES,
                                .features = UCP_FEATURE_AM | UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    SHOAL_TRY(
        check("ucp_init", ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features, nullptr, &context_)));
    ucp_context_attr_t abilities{.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    SHOAL_TRY(check("ucp_context_query", ucp_context_query(context_, &abilities)));
    takes_host_memory = has_rdma_device();
    takes_gpu_memory = abilities.memory_types >> UCS_MEMORY_TYPE_CUDA & 1;

    const ucp_worker_params_t threads{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    SHOAL_TRY(check("ucp_worker_create", ucp_worker_create(context_, &threads, &worker_)));
    const ucp_am_handler_param_t handler{
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = kPacketId,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_packet,
        .arg = this};
    SHOAL_TRY(check("ucp_worker_set_am_recv_handler", ucp_worker_set_am_recv_handler(worker_, &handler)));
    SHOAL_TRY(check("ucp_worker_get_efd", ucp_worker_get_efd(worker_, &descriptor)));

    ucp_address_t* own = nullptr;
    std::size_t length = 0;
    SHOAL_TRY(check("ucp_worker_get_address", ucp_worker_get_address(worker_, &own, &length)));
    address.assign(reinterpret_cast<const char*>(own), length);
    ucp_worker_release_address(worker_, own);
    return {};
  }

  Result<Route> connect(int peer, std::string_view other) override {
    Endpoint& endpoint = endpoints_.emplace_back(Endpoint{*this, peer});
    const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                     .address = reinterpret_cast<const ucp_address_t*>(other.data()),
                                     .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                     .err_handler = {on_failure, &endpoint}};
    if (Error error = check("ucp_ep_create", ucp_ep_create(worker_, &parameters, &endpoint.handle))) {
      endpoints_.pop_back();
      return error;
    }
    return Route{peer, reinterpret_cast<std::uint64_t>(endpoint.handle)};
  }

  Start send(Route route, Head head, Body body, Operation* operation) override {
    ucp_request_param_t parameters = parameters_for(operation, false);
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    parameters.flags = UCP_AM_SEND_FLAG_EAGER;
    return outcome(route.peer, operation,
                   ucp_am_send_nbx(endpoint_of(route), kPacketId, head.data(), head.size(), body.data(),
                                   body.size(), &parameters));
  }

  Start send_bulk(Route route, std::uint32_t tag, Block block, Operation& operation) override {
    const ucp_request_param_t parameters = parameters_for(&operation, block.on_gpu);
    return outcome(route.peer, &operation,
                   ucp_tag_send_nbx(endpoint_of(route), block.data, block.bytes, tag, &parameters));
  }

  Start receive_bulk(std::uint32_t tag, Block block, Operation& operation) override {
    ucp_request_param_t parameters = parameters_for(&operation, block.on_gpu);
    parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    parameters.cb.recv = [](void* request, ucs_status_t status, const ucp_tag_recv_info_t* got, void* ended) {
      on_end(request, ended, status == UCS_OK ? static_cast<Bytes>(got->length) : -1);
    };
    return outcome(operation.peer, &operation,
                   ucp_tag_recv_nbx(worker_, block.data, block.bytes, tag, ~ucp_tag_t{0}, &parameters));
  }

  void abandon(Operation& operation) override {
    if (operation.scratch[kRequest]) ucp_request_cancel(worker_, operation.scratch[kRequest]);
  }

  bool progress() override {
    const bool moved = ucp_worker_progress(worker_) > 0 || !ended_.empty();
    for (; !ended_.empty(); ended_.pop_front())
      listener_->ended(*ended_.front().first, ended_.front().second);
    return moved;
  }

  Sleep prepare_to_sleep() override {
    const ucs_status_t status = ended_.empty() ? ucp_worker_arm(worker_) : UCS_ERR_BUSY;
    return status == UCS_OK ? Sleep::deeply : status == UCS_ERR_BUSY ? Sleep::not_yet : Sleep::lightly;
  }

 private:
  struct Endpoint {
    Ucx& transport;
    int peer;
    ucp_ep_h handle = nullptr;
  };
  enum Scratch { kTransport, kRequest };

  static ucp_ep_h endpoint_of(Route route) { return reinterpret_cast<ucp_ep_h>(route.handle); }

  Error check(std::string_view call, ucs_status_t status) const {
    return status == UCS_OK ? Error() : fail(ErrorClass::other, "{}: {}", call, ucs_status_string(status));
  }

  ucp_request_param_t parameters_for(Operation* operation, bool on_gpu) {
    ucp_request_param_t parameters{.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                   .memory_type = on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    if (!operation) {
      parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL;
      return parameters;
    }
    operation->scratch[kTransport] = this;
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    parameters.user_data = operation;
    parameters.cb.send = [](void* request, ucs_status_t status, void* ended) {
      on_end(request, ended, status == UCS_OK ? 0 : -1);
    };
    return parameters;
  }

  Start outcome(int peer, Operation* operation, void* request) {
    if (!request) return Start::done;
    if (UCS_PTR_IS_PTR(request)) {
      operation->scratch[kRequest] = request;
      return Start::begun;
    }
    if (operation) listener_->broken(peer, ucs_status_string(UCS_PTR_STATUS(request)));
    return Start::refused;
  }

  // UCX may call this from within any call.
  static void on_end(void* request, void* ended, Bytes bytes) {
    auto& operation = *static_cast<Operation*>(ended);
    auto& self = *static_cast<Ucx*>(operation.scratch[kTransport]);
    operation.scratch[kRequest] = nullptr;
    self.ended_.emplace_back(&operation, bytes);
    self.ucp_request_free(request);
  }

  static ucs_status_t on_packet(void* transport, const void* head, std::size_t head_bytes, void* body,
                                std::size_t body_bytes, const ucp_am_recv_param_t* how) {
    Listener* listener = static_cast<Ucx*>(transport)->listener_;
    if (listener && head_bytes == kHeadBytes && !(how->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
      listener->arrived(Head(static_cast<const std::byte*>(head), kHeadBytes),
                        {static_cast<const std::byte*>(body), body_bytes});
    return UCS_OK;
  }

  static void on_failure(void* failed, ucp_ep_h /*handle*/, ucs_status_t status) {
    const auto& [self, peer, handle] = *static_cast<Endpoint*>(failed);
    if (self.listener_) self.listener_->broken(peer, self.ucs_status_string(status));
  }

  Library library_{"libucp.so.0"};
  SHOAL_IMPORT(ucp_am_send_nbx);
  SHOAL_IMPORT(ucp_cleanup);
  SHOAL_IMPORT(ucp_context_query);
  SHOAL_IMPORT(ucp_ep_close_nbx);
  SHOAL_IMPORT(ucp_ep_create);
  SHOAL_IMPORT(ucp_init_version);
  SHOAL_IMPORT(ucp_request_cancel);
  SHOAL_IMPORT(ucp_request_check_status);
  SHOAL_IMPORT(ucp_request_free);
  SHOAL_IMPORT(ucp_tag_recv_nbx);
  SHOAL_IMPORT(ucp_tag_send_nbx);
  SHOAL_IMPORT(ucp_worker_arm);
  SHOAL_IMPORT(ucp_worker_create);
  SHOAL_IMPORT(ucp_worker_destroy);
  SHOAL_IMPORT(ucp_worker_get_address);
  SHOAL_IMPORT(ucp_worker_get_efd);
  SHOAL_IMPORT(ucp_worker_progress);
  SHOAL_IMPORT(ucp_worker_release_address);
  SHOAL_IMPORT(ucp_worker_set_am_recv_handler);
  SHOAL_IMPORT(ucs_status_string);

  Listener* listener_;  // null while closing
  ucp_context_h context_ = nullptr;
  ucp_worker_h worker_ = nullptr;
  std::deque<Endpoint> endpoints_;
  std::deque<std::pair<Operation*, Bytes>> ended_;
};

}  // namespace

Opened open_ucx(Listener& listener) {
  auto transport = std::make_unique<Ucx>(listener);
  SHOAL_TRY(transport->open());
  return {std::move(transport)};
}

}  // namespace shoal::net
