#include "server/net/tls_socket.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <string>
#include <utility>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>

#include "server/metrics/series.hpp"
#include "server/net/connection_budget.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {
namespace {

// How much plaintext is encrypted at a time. A blocked socket keeps about this much ciphertext.
constexpr std::size_t kMaxEncryptBytes = std::size_t{64} << 10;
// This is exceeded only if the peer keeps provoking TLS's own replies and reads none of them.
constexpr std::size_t kMaxUnsentBytes = kMaxEncryptBytes + (std::size_t{16} << 10);
constexpr std::size_t kReadBytes = 4096;
constexpr std::size_t kMaxRecordBytes = SSL3_RT_MAX_PACKET_SIZE;
constexpr std::size_t kReadsForRecord = kMaxRecordBytes / kReadBytes + 1;
// A longer read may hold many of TLS's own messages, so it waits in a queue if the loop is busy.
constexpr std::size_t kShortReadBytes = 512;

// What OpenSSL has written during the call in progress.
thread_local std::string ciphertext;

void release(std::string& text) { std::string{}.swap(text); }

// OpenSSL keeps both sides' keys of the key exchange for as long as the connection, but never uses
// them again. They take up to several kilobytes. Giving a key a new type empties it.
void discard_ephemeral_keys(SSL* ssl) {
  for (const int which : {SSL_CTRL_GET_TMP_KEY, SSL_CTRL_GET_PEER_TMP_KEY}) {
    EVP_PKEY* key = nullptr;
    if (SSL_ctrl(ssl, which, 0, static_cast<void*>(&key)) != 1) continue;
    EVP_PKEY_set_type(key, EVP_PKEY_X25519);
    EVP_PKEY_free(key);
  }
}

// OpenSSL never touches the socket: its BIO reads `unread_` and appends to `ciphertext`.
class TlsSocket final : public Socket, private Socket::Listener, private HandshakeQueue::Handshake {
 public:
  TlsSocket(std::shared_ptr<HandshakeQueue> handshakes, EvictingQuota& unfinished_input,
            TlsContext context, std::unique_ptr<Socket> inner)
      : loop_{handshakes->loop()},
        unfinished_input_{unfinished_input},
        inner_{std::move(inner)},
        context_{std::move(context)},
        handshake_{std::make_unique<HandshakeQueue::Entry>(std::move(handshakes),
                                                           static_cast<Handshake&>(*this))} {
    inner_->set_listener(*this);
  }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    const std::size_t filled = handshake_ || awaits_turn_ ? 0 : decrypt_into(buffer);
    if (filled == 0 && input_ended_) return std::nullopt;
    return filled;
  }

  void await_readable() override {
    caller_awaits_input_ = true;
    if (needs_input_) return await_ciphertext();
    awaits_turn_ ? loop_.enqueue(Work::input, has_input_) : loop_.defer(has_input_);
  }

  std::optional<std::size_t> write(std::string_view bytes) override {
    // SSL_write() would advance the handshake, bypassing the queue.
    if (handshake_) return std::nullopt;
    std::size_t taken = 0;
    while (!output_broken_) {
      const std::size_t before = unsent_.size();
      send_ciphertext();
      // Plaintext is reported as taken only as its ciphertext is sent, and its last byte only when
      // all of the ciphertext is. So the caller sees progress, and keeps calling until nothing is
      // left here.
      const std::size_t sent = before - std::min(before, unsent_.size());
      const std::size_t reported =
          unsent_.empty() ? unreported_bytes_
                          : std::min(sent, std::max<std::size_t>(unreported_bytes_, 1) - 1);
      unreported_bytes_ -= reported;
      taken += reported;
      if (output_broken_) break;
      if (!unsent_.empty() || taken == bytes.size()) return taken;

      encrypt_first_part(bytes.substr(taken));
    }
    return std::nullopt;
  }

  std::optional<int> descriptor() const override {
    if (handshake_ || output_broken_ || unreported_bytes_ > 0 || !unsent_.empty()) return {};
    return inner_->descriptor();
  }

  std::string_view encrypt(std::string_view bytes) override {
    thread_local std::string lent;
    encrypt_first_part(bytes);
    lent.swap(ciphertext);
    ciphertext.clear();
    return lent;
  }

  std::size_t on_sent_directly(std::string_view offered, std::size_t sent) override {
    inner_->on_sent_directly(offered, sent);
    if (sent < offered.size()) unsent_ = offered.substr(sent);
    return output_broken_ || !unsent_.empty() ? 0 : std::exchange(unreported_bytes_, 0);
  }

  void await_writable() override {
    caller_awaits_output_ = true;
    await_inner();
  }

  void limit_send_buffer(bool on) override { inner_->limit_send_buffer(on); }

  std::size_t withheld_capacity() const override { return inner_->withheld_capacity(); }
  std::size_t buffered_bytes() const override { return unsent_.size(); }

  void finish_writing() override {
    if (!tls_failed_ && !output_broken_ && !handshake_) SSL_shutdown(ssl_.get());
    send_ciphertext();
    inner_->finish_writing();
  }

  bool peer_left() const override { return inner_->peer_left(); }
  std::string peer_address() const override { return inner_->peer_address(); }
  bool is_encrypted() const override { return true; }

 private:
  static const BIO_METHOD* bio_method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "gyre");
      BIO_meth_set_write(made, [](BIO*, const char* bytes, int size) {
        ciphertext.append(bytes, static_cast<std::size_t>(size));
        return size;
      });
      BIO_meth_set_read(made, [](BIO* bio, char* buffer, int size) {
        std::string_view& unread = static_cast<TlsSocket*>(BIO_get_data(bio))->unread_;
        const std::size_t copied = unread.copy(buffer, static_cast<std::size_t>(size));
        unread.remove_prefix(copied);
        BIO_clear_retry_flags(bio);
        if (copied == 0) BIO_set_retry_read(bio);
        return copied == 0 ? -1 : static_cast<int>(copied);
      });
      BIO_meth_set_ctrl(
          made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    return method;
  }

  void encrypt_first_part(std::string_view bytes) {
    unreported_bytes_ = std::min(bytes.size(), kMaxEncryptBytes);
    // OpenSSL allows no I/O after a fatal error.
    output_broken_ = tls_failed_ ||
                     SSL_write(ssl_.get(), bytes.data(), static_cast<int>(unreported_bytes_)) <= 0;
    if (!output_broken_) return;
    ERR_clear_error();
    ciphertext.clear();
  }

  void await_ciphertext() {
    if (handshake_ || unfinished_bytes_ <= ConnectionBudget::kUncountedBytes) {
      record_claim_.release();
    } else {
      record_claim_.hold(unfinished_input_, unfinished_bytes_);
    }
    inner_->await_readable();
  }

  void on_readable() override { handshake_ ? handshake_->await_turn() : report_input(); }

  void report_input() {
    awaits_turn_ = false;
    if (std::exchange(caller_awaits_input_, false)) listener().on_readable();
  }

  // Returns how many bytes had arrived.
  std::size_t read_ciphertext() {
    std::array<char, kReadBytes> buffer;
    const std::optional<std::size_t> size = inner_->read(buffer);
    input_ended_ = !size;
    received_.assign(buffer.data(), size.value_or(0));
    unread_ = received_;
    needs_input_ = size == 0;
    unfinished_bytes_ = std::min(unfinished_bytes_ + received_.size(), kMaxRecordBytes);
    return received_.size();
  }

  void on_turn() override {
    if (!handshake_->is_answered() && peer_left()) return abort_connection();
    if (!ssl_) create_ssl();
    if (read_ciphertext() > 0) continue_handshake();
    finish_reading();
    if (input_ended_) return abort_connection();
    needs_input_ ? await_ciphertext() : report_input();
  }

  void continue_handshake() {
    ERR_clear_error();
    const bool is_finished = SSL_do_handshake(ssl_.get()) == 1;
    if (!is_finished) on_read_failure();
    if (!ciphertext.empty() && !input_ended_) handshake_->mark_answered();
    if (!is_finished) return;
    handshake_.reset();
    discard_ephemeral_keys(ssl_.get());
  }

  void on_refused(std::string_view reason) override {
    if (!peer_left()) {
      metrics::overload_refusals.at("tls_handshakes").add();
      static log::Throttled refused{"TLS handshake refused"};
      refused.write(log::Level::warn, reason, {{"address", peer_address()}, {"reason", reason}});
    }
    abort_connection();
  }

  // Frees what OpenSSL holds, and makes the next read report the end of the stream.
  void abort_connection() {
    input_ended_ = tls_failed_ = true;
    needs_input_ = false;
    handshake_.reset();
    ssl_.reset();
    report_input();
  }

  // Called in the first turn, so that a socket that is waiting or is refused costs little memory.
  void create_ssl() {
    ssl_.reset(SSL_new(std::exchange(context_, nullptr).get()));
    BIO* bio = ssl_ ? BIO_new(bio_method()) : nullptr;
    if (bio == nullptr) throw std::bad_alloc{};
    BIO_set_data(bio, this);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl_.get(), bio, bio);
    SSL_set_accept_state(ssl_.get());
  }

  // Once a long read has had its turn, the rest of its record is read in the same step. Otherwise,
  // in a burst, every socket would hold a partial record at the same time.
  std::size_t decrypt_into(std::span<char> buffer) {
    const bool has_turn =
        !needs_input_ || loop_.reactor().has_time() || loop_.has_time_for(Work::input);
    std::size_t filled = 0;
    for (std::size_t reads = 0; filled < buffer.size() && !input_ended_;) {
      if (needs_input_) {
        if (filled > 0 || reads++ == (has_turn ? kReadsForRecord : 1)) break;
        const std::size_t received = read_ciphertext();
        awaits_turn_ = received > kShortReadBytes && !has_turn;
        if (received == 0 || awaits_turn_) break;
      }
      filled += decrypt_record(buffer.subspan(filled));
    }
    finish_reading();
    if (filled > 0) record_claim_.release();
    return filled;
  }

  std::size_t decrypt_record(std::span<char> buffer) {
    std::size_t size = 0;
    ERR_clear_error();
    if (SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &size) != 1) {
      on_read_failure();
    } else if (unread_.empty() && SSL_has_pending(ssl_.get()) == 0) {
      on_input_used_up();  // This saves a call, for which OpenSSL would allocate a record buffer.
    }
    return size;
  }

  // Sends TLS's own replies to what was read.
  void finish_reading() {
    send_ciphertext();
    if (output_broken_) input_ended_ = true;
    if (!input_ended_) return;
    needs_input_ = false;
    record_claim_.release();
  }

  void on_input_used_up() {
    needs_input_ = true;
    unread_ = {};
    release(received_);
    if (SSL_has_pending(ssl_.get()) == 0) unfinished_bytes_ = 0;
  }

  void on_read_failure() {
    const int error = SSL_get_error(ssl_.get(), 0);
    if (error == SSL_ERROR_WANT_READ) return on_input_used_up();
    input_ended_ = true;
    tls_failed_ = error != SSL_ERROR_ZERO_RETURN;
    if (tls_failed_) log_failure(take_tls_error());
  }

  void log_failure(std::string_view reason) const {
    static log::Throttled failed{"TLS connection failed"};
    failed.write(log::Level::info, reason, {{"address", peer_address()}, {"reason", reason}});
  }

  // Sends `unsent_` and then `ciphertext`, and keeps in `unsent_` what the socket refuses.
  void send_ciphertext() {
    std::string& pending = unsent_.empty() ? ciphertext : unsent_.append(ciphertext);
    if (pending.empty()) return;
    const auto written = inner_->write(pending);
    if (written && *written < pending.size()) {
      unsent_ = pending.substr(*written);
      await_inner();
    } else {
      release(unsent_);
    }
    ciphertext.clear();
    if (!written) output_broken_ = true;
    if (unsent_.size() > kMaxUnsentBytes && !std::exchange(output_broken_, true)) {
      log_failure("the peer does not read the answers to its TLS messages");
    }
  }

  void await_inner() {
    if (!std::exchange(awaits_inner_, true)) inner_->await_writable();
  }

  void on_writable() override {
    awaits_inner_ = false;
    std::exchange(caller_awaits_output_, false) ? listener().on_writable() : send_ciphertext();
  }

  Loop& loop_;
  EvictingQuota& unfinished_input_;
  std::unique_ptr<Socket> inner_;
  TlsContext context_;  // Null once `ssl_` has been created.
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{nullptr, SSL_free};
  std::unique_ptr<HandshakeQueue::Entry> handshake_;  // Null once the handshake has ended.

  std::string received_;
  std::string_view unread_;  // The end of `received_`.
  Timer has_input_{Waker::to<&TlsSocket::report_input>(*this)};
  std::size_t unfinished_bytes_ = 0;  // The most that OpenSSL may hold of an unfinished record.
  EvictingQuota::Claim record_claim_{Waker::to<&TlsSocket::abort_connection>(*this)};
  bool needs_input_ = true;   // OpenSSL can produce no plaintext without more input.
  bool awaits_turn_ = false;  // `received_` is long, and waits for Work::input.
  bool caller_awaits_input_ = false;
  bool input_ended_ = false;
  bool tls_failed_ = false;

  std::string unsent_;
  // Plaintext that has been encrypted but not reported as taken, so the caller will offer it again.
  std::size_t unreported_bytes_ = 0;
  bool output_broken_ = false;
  bool awaits_inner_ = false;
  bool caller_awaits_output_ = false;
};

}  // namespace

std::unique_ptr<Socket> make_tls_socket(std::shared_ptr<HandshakeQueue> handshakes,
                                        EvictingQuota& unfinished_input, TlsContext context,
                                        std::unique_ptr<Socket> inner) {
  return std::make_unique<TlsSocket>(std::move(handshakes), unfinished_input, std::move(context),
                                     std::move(inner));
}

}  // namespace gyre
