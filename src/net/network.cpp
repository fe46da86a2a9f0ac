#include "net/transport.hpp"

namespace shoal::net {

Opened open_network(Listener& /*listener*/) {
  return fail(ErrorClass::unsupported_operation, "there is no network library to reach other hosts with");
}

}  // namespace shoal::net
