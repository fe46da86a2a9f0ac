// Sessions and their process sets.
#pragma once

#include "glue/errors.hpp"
#include "glue/p2p.hpp"

namespace shoal::bindings::glue {

inline Error session_init(Info* hints, ErrorHandler& handler, Ref<Session>& session) {
  SHOAL_TRY(handler.check_suits(Target::session));
  SHOAL_TRY(Session::check_hints(hints));
  SHOAL_TRY(begin_use(job::Model::sessions, Session::kThreadLevel));
  return assign(session, make_ref<Session>(process(), handler));
}

inline Error session_finalize(Held<HandleKind::session> session) {
  SHOAL_TRY(session.object->finalize());
  session.free();
  note_end_of_use();
  return {};
}

inline Error session_get_info(Session& session, Ref<Info>& info) { return assign(info, session.info()); }

// No hint changes a session that is open.
inline Error session_set_info(Session& /*session*/, Info* /*info*/) { return {}; }

inline Error session_get_num_psets(Session& /*session*/, Info* /*info*/, int& count) {
  return assign(count, kProcessSets.size());
}

inline Error session_get_nth_pset(Session& /*session*/, Info* /*info*/, int n, int& room, char* name) {
  if (n < 0 || n >= std::ssize(kProcessSets))
    return fail(ErrorClass::arg, "n = {} is out of range: there are {} process sets", n, kProcessSets.size());
  SHOAL_TRY(not_negative(ErrorClass::arg, "pset_len", room));
  SHOAL_TRY(require("pset_name", name, room > 0));
  if (room > 0) copy_string(kProcessSets[n], name, room);
  return assign(room, kProcessSets[n].size() + 1);
}

inline Error session_get_pset_info(Session& session, const char* name, Ref<Info>& info) {
  SHOAL_LET(group, session.group_of(name));
  info = make_ref<Info>();
  info->set("mpi_size", text("{}", group->size()));
  return {};
}

inline Error group_from_session_pset(Session& session, const char* name, Ref<Group>& group) {
  return assign(group, session.group_of(name));
}

inline Error session_create_errhandler(void* address, Ref<ErrorHandler>& handler) {
  return create_errhandler<HandleKind::session>(address, handler);
}

inline Error session_call_errhandler(Session& session, int code) {
  call_handler("MPI_Session_call_errhandler", session.error_handler(), &session, code);
  return {};
}

}  // namespace shoal::bindings::glue
