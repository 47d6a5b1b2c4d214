#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/net/tls_context.hpp"

namespace gyre {

/// OpenSSL's state for the server side of one connection. It does no I/O: a call removes the
/// ciphertext that it uses from `input`, and appends what must be sent to output().
///
/// Threads: the one that called begin().
class TlsSession {
 public:
  enum class Status : std::uint8_t {
    done,
    needs_input,  ///< All of `input` has been used.
    closed,       ///< The peer has sent close_notify.
    failed,       ///< take_tls_error() has the cause. No other call may follow.
  };
  struct Decrypted {
    Status status;
    std::size_t size;
  };

  /// All sessions of a thread share it, so the caller must empty it after each call.
  static std::string& output();

  /// Until this is called, the session takes no memory.
  void begin(const TlsContext& context);
  bool has_begun() const { return ssl_ != nullptr; }

  Status continue_handshake(std::string& input);

  // These require a finished handshake.

  Decrypted decrypt(std::string& input, std::span<char> plaintext);
  /// Returns false if it has failed, and then leaves output() empty.
  [[nodiscard]] bool encrypt(std::string_view plaintext);
  /// Writes close_notify.
  void shut_down();

  /// Whether OpenSSL holds input: a part of a record, or plaintext that has not been taken.
  bool holds_input() const;

 private:
  struct Free {
    void operator()(SSL* ssl) const;
  };

  template <class Call>
  Status read_from(std::string& input, Call call);

  std::unique_ptr<SSL, Free> ssl_;
};

}  // namespace gyre
