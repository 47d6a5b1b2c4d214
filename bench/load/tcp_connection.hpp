#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <openssl/types.h>

#include "bench/load/plan.hpp"
#include "bench/load/poller.hpp"

namespace gyre::load {

/// An address, resolved and with its TLS set up. Throws Failure if that cannot be done.
struct Endpoint {
  Endpoint(const Address& where, const std::string& ca_file);

  Address address;
  sockaddr_storage resolved{};
  socklen_t resolved_size = 0;
  std::shared_ptr<SSL_CTX> tls;
};

/// A client's TCP or TLS connection. It can be opened again after it has closed.
///
/// Ownership: borrows the poller and the endpoint.
class TcpConnection : Watcher {
 public:
  /// A connection that has buffered more than this of an unfinished message is closed.
  static constexpr std::size_t max_message_bytes = 256 << 20;

  TcpConnection(Poller& poller, const Endpoint& endpoint) : poller_{poller}, endpoint_{endpoint} {}
  TcpConnection(const TcpConnection&) = delete;
  TcpConnection& operator=(const TcpConnection&) = delete;
  virtual ~TcpConnection() { close(); }

  /// Starts to connect; what is sent meanwhile waits. Throws Failure if this machine is the cause.
  void open();
  /// Takes over an accepted, non-blocking socket, without TLS.
  void adopt(int socket);
  void close();
  bool is_open() const { return socket_ >= 0; }
  const Address& address() const { return endpoint_.address; }

  /// Offers the TLS session ticket that `other` has received. Call it between open() and the poll.
  void offer_session_of(const TcpConnection& other);
  /// Whether the TLS handshake has resumed a session.
  bool is_resumed() const;

  /// Never calls back: a broken connection shows at the next poll.
  void send(std::string_view bytes);
  bool has_unsent() const { return !output_.empty(); }

  /// Leaves further input in the kernel, as a stalled client does. Nothing may be sent afterwards.
  void stop_reading() { poller_.change(socket_, *this, 0); }
  /// Has the kernel drop input once it holds a few KB.
  void shrink_receive_buffer();

  /// Makes arrival_time() work, for an open connection whose input comes a few KB at a time.
  void record_arrival_times();
  /// When the kernel received the latest input, however long that then waited to be read.
  Time arrival_time() const { return arrival_time_; }

 protected:
  /// Removes from `input` what it has used. The rest is passed again when more has arrived.
  virtual void on_input(std::string_view& input) = 0;
  /// The connection has failed or the server has closed it. Not called after close().
  virtual void on_lost(const std::string& reason) = 0;

  void close_with_error(const std::string& reason);

 private:
  void on_ready(std::uint32_t events) override;
  void start_tls();
  void flush();
  void read_arrival_time();
  void receive();
  void receive_tls();
  void accept_input(std::string_view bytes);

  Poller& poller_;
  const Endpoint& endpoint_;
  int socket_ = -1;
  bool connected_ = false;
  bool awaits_writable_ = false;
  bool records_arrivals_ = false;
  Time arrival_time_;
  SSL* tls_ = nullptr;
  std::string input_;
  std::string output_;
  std::size_t sent_ = 0;  // Bytes of output_. Erasing them at each send would take quadratic time.
};

}  // namespace gyre::load
