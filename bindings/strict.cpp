#include "strict.hpp"

#include "handles.hpp"

namespace shoal::bindings {
namespace {

void reject_active_requests(const Strictness& strictness) {
  handles.for_each(HandleKind::request, [&](const Object& object) {
    const auto& request = static_cast<const Request&>(object);
    if (!request.active) return;
    const auto* transfer = dynamic_cast<const p2p::Transfer*>(&request);
    strictness.reject(ErrorClass::request,
                      text("finalized without having waited for {}",
                           transfer ? strictness.describe(*transfer) : "one of its requests"));
  });
}

void reject_unreceived_messages(Process& process) {
  const Strictness& strictness = *process.strictness;
  for (const diagnosis::Item& message : process.engine.witness.unreceived(1))
    strictness.reject(ErrorClass::other,
                      text("finalized without having received {}", strictness.describe(message)));
  handles.for_each(HandleKind::message, [&](const Object& /*message*/) {
    strictness.reject(ErrorClass::other,
                      "finalized without having received a message that it took with MPI_Mprobe");
  });
}

std::string unfreed_handles() {
  constexpr std::pair<HandleKind, const char*> kKinds[] = {
      {HandleKind::comm, "communicator"},         {HandleKind::group, "group"},
      {HandleKind::datatype, "datatype"},         {HandleKind::op, "operation"},
      {HandleKind::info, "info object"},          {HandleKind::errhandler, "error handler"},
      {HandleKind::request, "persistent request"}};
  std::string list;
  for (const auto& [kind, noun] : kKinds) {
    Count count = 0;
    handles.for_each(kind, [&](const Object& object) {
      const auto* type = dynamic_cast<const Datatype*>(&object);
      count += !type || !type->predefined();
    });
    if (count > 0) list += text("{}{} {}{}", list.empty() ? "" : ", ", count, noun, count == 1 ? "" : "s");
  }
  return list;
}

}  // namespace

void begin_strictness(Process& process) {
  process.be_strict([](std::uint64_t handle) { return find<HandleKind::datatype>(handle_of(Word{handle})); });
}

void audit_leftovers(Process& process) {
  reject_active_requests(*process.strictness);
  reject_unreceived_messages(process);
  if (const std::string list = unfreed_handles(); !list.empty()) process.remark("never freed " + list);
}

}  // namespace shoal::bindings
