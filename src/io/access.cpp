#include "io/access.hpp"

#include "io/collective.hpp"

namespace shoal::io {
namespace {

class Finished final : public Request {
 public:
  Finished() { complete = active = true; }
  void start() override {}
  Error cancel() override { return {}; }
};

Transfer empty_transfer(File& file, const Access& access) {
  return {access.direction, &file.view(), Stream(file.comm().engine.device), file.atomic()};
}

// Returns the number of etypes.
Result<Count> open_stream(const File& file, const Access& access, Transfer& transfer) {
  const std::string& path = file.storage().path();
  if (access.direction == Direction::write && (file.mode() & kReadOnly))
    return fail(ErrorClass::read_only, "\"{}\" was opened with MPI_MODE_RDONLY", path);
  if (access.direction == Direction::read && (file.mode() & kWriteOnly))
    return fail(ErrorClass::access, "\"{}\" was opened with MPI_MODE_WRONLY", path);
  if (access.start != Start::shared) SHOAL_TRY(file.check_random_access());
  const View& view = *transfer.view;
  SHOAL_TRY(transfer.stream.open(access.data, view.representation));
  const Bytes bytes = transfer.stream.size();
  if (bytes % view.unit() != 0)
    return fail(ErrorClass::type,
                "count = {} of datatype makes {} bytes, which is no whole number of etypes of {} bytes",
                access.data.count, bytes, view.unit());
  return view.empty() ? 0 : bytes / view.unit();
}

// Settles the transfer's positions, and moves the file pointer by what was asked for, as the standard has it.
Error place(File& file, const Access& access, Transfer& transfer) {
  Result<Count> etypes = open_stream(file, access, transfer);
  Count first = access.start == Start::offset ? access.offset : file.pointer;
  if (access.start == Start::shared && access.collective) {
    SHOAL_LET(turn, file.claim_in_order(etypes.ok() ? *etypes : 0));
    first = turn;
  }
  if (!etypes.ok()) return etypes.take_error();
  if (access.start == Start::shared && !access.collective) {
    SHOAL_LET(turn, file.shared().use_pointer(OpKind::sum, *etypes));
    first = turn;
  }
  SHOAL_LET(positions, transfer.view->locate(first, transfer.stream.size()));
  transfer.positions = positions;
  if (access.start == Start::individual) file.pointer += *etypes;
  return {};
}

// Ranks that take turns have data that does not interleave.
bool may_merge(const Access& access) { return access.collective && access.start != Start::shared; }

}  // namespace

Error run(File& file, const Access& access, Status& status) {
  Transfer transfer = empty_transfer(file, access);
  Error refusal = place(file, access, transfer);
  if (may_merge(access)) return run_together(file, std::move(transfer), std::move(refusal), status);
  SHOAL_TRY(std::move(refusal));
  Error error = move_alone(file.storage(), transfer, file.comm().engine.lock);
  status = transfer.status();
  return error;
}

Result<Ref<Request>> start(File& file, const Access& access) {
  Transfer transfer = empty_transfer(file, access);
  Error refusal = place(file, access, transfer);
  if (may_merge(access)) return start_together(file, std::move(transfer), std::move(refusal));
  SHOAL_TRY(std::move(refusal));
  Ref<Request> request = make_ref<Finished>();
  request->owner = &file;
  request->error = move_alone(file.storage(), transfer, file.comm().engine.lock);
  request->status = transfer.status();
  return request;
}

Error begin_split(File& file, const Access& access) {
  SHOAL_TRY(file.check_idle());
  Status status;
  SHOAL_TRY(run(file, access, status));
  file.split = {access.direction == Direction::write, status};
  return {};
}

Result<Status> end_split(File& file, Direction direction) {
  const bool writes = direction == Direction::write;
  if (!file.split || file.split->writes != writes)
    return fail(ErrorClass::io, "no split collective {} of \"{}\" has been begun", writes ? "write" : "read",
                file.storage().path());
  return std::exchange(file.split, std::nullopt)->status;
}

}  // namespace shoal::io
