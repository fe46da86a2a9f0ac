#include "launcher/secrets.hpp"

#include <sodium.h>

#include <cstdlib>

namespace shoal::launcher {
namespace {

static_assert(Cipher::kOverhead == crypto_secretbox_MACBYTES && crypto_secretbox_KEYBYTES == 32 &&
              crypto_secretbox_NONCEBYTES == 24);

const unsigned char* bytes(std::string_view view) {
  return reinterpret_cast<const unsigned char*>(view.data());
}
unsigned char* room(std::string& string) { return reinterpret_cast<unsigned char*>(string.data()); }

template <class Derived>
Derived derive(const job::Secret& secret, std::string_view purpose) {
  Derived derived{};
  crypto_generichash(reinterpret_cast<unsigned char*>(&derived), sizeof derived, bytes(purpose),
                     purpose.size(), secret.data(), secret.size());
  return derived;
}

}  // namespace

job::Identity identity_of_round(const job::Identity& job, int round) {
  return derive<job::Identity>(job.secret, text("round {}", round));
}

Cipher::Salt Cipher::draw_salt() {
  if (sodium_init() < 0) std::abort();
  Salt salt;
  randombytes_buf(salt.data(), salt.size());
  return salt;
}

Cipher::Cipher(const job::Secret& secret, const Salt& senders, const Salt& receivers, bool upward)
    : key_(derive<decltype(key_)>(secret, text("{} {}{}", upward ? "up" : "down", job::bytes_of(senders),
                                               job::bytes_of(receivers)))) {}

std::string Cipher::seal(std::string_view message) {
  std::string sealed(message.size() + kOverhead, '\0');
  sodium_increment(counter_.data(), counter_.size());
  crypto_secretbox_easy(room(sealed), bytes(message), message.size(), counter_.data(), key_.data());
  return sealed;
}

std::optional<std::string> Cipher::open(std::string_view sealed) {
  std::string message(sealed.size(), '\0');
  sodium_increment(counter_.data(), counter_.size());
  if (crypto_secretbox_open_easy(room(message), bytes(sealed), sealed.size(), counter_.data(), key_.data()) !=
      0)
    return std::nullopt;
  message.resize(sealed.size() - kOverhead);
  return message;
}

}  // namespace shoal::launcher
