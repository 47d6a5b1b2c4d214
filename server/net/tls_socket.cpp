#include "server/net/tls_socket.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include <openssl/ssl.h>

#include "server/metrics/series.hpp"
#include "server/net/connection_budget.hpp"
#include "server/net/tls_session.hpp"
#include "server/runtime/lazy_timer.hpp"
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

void release(std::string& text) { std::string{}.swap(text); }

class TlsSocket final : public Socket, private Socket::Listener, private HandshakeQueue::Handshake {
 public:
  TlsSocket(std::shared_ptr<HandshakeQueue> handshakes, EvictingQuota& unfinished_input,
            TlsContext context, std::unique_ptr<Socket> inner)
      : inner_{std::move(inner)}, loop_{handshakes->loop()}, unfinished_input_{unfinished_input} {
    Handshake& self = *this;
    handshake_ =
        std::make_unique<PendingHandshake>(std::move(handshakes), self, std::move(context));
    inner_->set_listener(*this);
  }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    const std::size_t filled = handshake_ || awaits_turn_ ? 0 : decrypt_into(buffer);
    if (filled == 0 && input_ended_) return std::nullopt;
    return filled;
  }

  void await_readable() override {
    caller_awaits_input_ = true;
    has_turn_ = false;
    if (needs_input_) return await_ciphertext();
    Timer& report = report_input_.get<&TlsSocket::report_input>(*this);
    awaits_turn_ ? loop_.enqueue(Work::input, report) : loop_.defer(report);
  }

  std::optional<std::size_t> write(std::string_view bytes) override {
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
      unreported_bytes_ -= static_cast<std::uint32_t>(reported);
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
    thread_local std::string ciphertext;
    encrypt_first_part(bytes);
    ciphertext.clear();
    ciphertext.swap(TlsSession::output());
    return ciphertext;
  }

  std::size_t on_sent_directly(std::string_view offered, std::size_t sent) override {
    inner_->on_sent_directly(offered, sent);
    if (sent < offered.size()) unsent_ = offered.substr(sent);
    return output_broken_ || !unsent_.empty() ? 0 : std::exchange(unreported_bytes_, 0);
  }

  void await_writable() override {
    caller_awaits_output_ = true;
    await_room();
  }

  void limit_send_buffer(bool on) override { inner_->limit_send_buffer(on); }

  std::size_t withheld_capacity() const override { return inner_->withheld_capacity(); }
  std::size_t buffered_bytes() const override { return unsent_.size(); }

  void finish_writing() override {
    if (!tls_failed_ && !output_broken_ && !handshake_) session_.shut_down();
    send_ciphertext();
    inner_->finish_writing();
  }

  bool peer_left() const override { return inner_->peer_left(); }
  std::string peer_address() const override { return inner_->peer_address(); }
  bool is_encrypted() const override { return true; }

 private:
  struct PendingHandshake : HandshakeQueue::Entry {
    PendingHandshake(std::shared_ptr<HandshakeQueue> queue, Handshake& owner, TlsContext settings)
        : Entry{std::move(queue), owner}, context{std::move(settings)} {}

    const TlsContext context;
  };

  // The handshake.

  bool left_unanswered() const { return !handshake_->is_answered() && peer_left(); }

  // The session begins only here, so that a socket that is waiting or is refused costs little.
  void on_turn() override {
    if (left_unanswered()) return abort_connection();
    if (!session_.has_begun()) session_.begin(handshake_->context);
    if (read_ciphertext() > 0) {
      const TlsSession::Status status = session_.continue_handshake(received_);
      on_status(status);
      if (!TlsSession::output().empty() && !input_ended_) handshake_->mark_answered();
      if (status == TlsSession::Status::done) handshake_.reset();
    }
    finish_reading();
    if (input_ended_) return abort_connection();
    needs_input_ ? await_ciphertext() : report_input();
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
    session_ = {};
    report_input();
  }

  // Input.

  void await_ciphertext() {
    if (handshake_ || unfinished_bytes_ <= ConnectionBudget::kUncountedBytes) {
      record_claim_.reset();
    } else {
      const Waker on_evicted = Waker::to<&TlsSocket::abort_connection>(*this);
      if (!record_claim_) record_claim_ = std::make_unique<EvictingQuota::Claim>(on_evicted);
      record_claim_->hold(unfinished_input_, unfinished_bytes_);
    }
    inner_->await_readable();
  }

  void on_readable() override {
    if (!handshake_) return report_input();
    left_unanswered() ? abort_connection() : handshake_->await_turn();
  }

  void report_input() {
    report_input_.cancel();
    awaits_turn_ = false;
    if (std::exchange(caller_awaits_input_, false)) listener().on_readable();
  }

  // Returns how many bytes had arrived.
  std::size_t read_ciphertext() {
    std::array<char, kReadBytes> buffer;
    const std::optional<std::size_t> size = inner_->read(buffer);
    input_ended_ = !size;
    needs_input_ = size == 0;
    received_.assign(buffer.data(), size.value_or(0));
    unfinished_bytes_ =
        static_cast<std::uint32_t>(std::min(unfinished_bytes_ + received_.size(), kMaxRecordBytes));
    return received_.size();
  }

  // Long input that has had its turn is read without another, until the caller waits again.
  // Otherwise, in a burst, every connection would hold a partial record or message at the same
  // time.
  std::size_t decrypt_into(std::span<char> buffer) {
    has_turn_ |= !needs_input_ || loop_.reactor().has_time() || loop_.has_time_for(Work::input);
    std::size_t filled = 0;
    for (std::size_t reads = 0; filled < buffer.size() && !input_ended_;) {
      if (needs_input_) {
        if (filled > 0 || reads++ == (has_turn_ ? kReadsForRecord : 1)) break;
        const std::size_t received = read_ciphertext();
        awaits_turn_ = received > kShortReadBytes && !has_turn_;
        if (received == 0 || awaits_turn_) break;
      }
      const auto [status, size] = session_.decrypt(received_, buffer.subspan(filled));
      filled += size;
      // This saves a call that would find no input, for which OpenSSL would allocate a buffer.
      const bool is_used_up = size > 0 && received_.empty() && !session_.holds_input();
      on_status(is_used_up ? TlsSession::Status::needs_input : status);
    }
    finish_reading();
    if (filled > 0) record_claim_.reset();
    return filled;
  }

  void on_status(TlsSession::Status status) {
    if (status == TlsSession::Status::done) return;
    if (status == TlsSession::Status::needs_input) {
      needs_input_ = true;
      if (!session_.holds_input()) unfinished_bytes_ = 0;
      return release(received_);
    }
    input_ended_ = true;
    tls_failed_ = status == TlsSession::Status::failed;
    if (tls_failed_) log_failure(take_tls_error());
  }

  // Sends TLS's own replies to what was read.
  void finish_reading() {
    send_ciphertext();
    if (output_broken_) input_ended_ = true;
    if (!input_ended_) return;
    needs_input_ = false;
    record_claim_.reset();
  }

  void log_failure(std::string_view reason) const {
    static log::Throttled failed{"TLS connection failed"};
    failed.write(log::Level::info, reason, {{"address", peer_address()}, {"reason", reason}});
  }

  // Output.

  void encrypt_first_part(std::string_view bytes) {
    const std::string_view part = bytes.substr(0, kMaxEncryptBytes);
    unreported_bytes_ = static_cast<std::uint32_t>(part.size());
    output_broken_ = tls_failed_ || !session_.encrypt(part);
  }

  // Sends `unsent_` and then the session's output, and keeps in `unsent_` what the socket refuses.
  void send_ciphertext() {
    std::string& output = TlsSession::output();
    const std::string& pending = unsent_.empty() ? output : unsent_.append(output);
    if (pending.empty()) return;
    const auto written = inner_->write(pending);
    if (written && *written < pending.size()) {
      unsent_ = pending.substr(*written);
      await_room();
    } else {
      release(unsent_);
    }
    output.clear();
    if (!written) output_broken_ = true;
    if (unsent_.size() > kMaxUnsentBytes && !std::exchange(output_broken_, true)) {
      log_failure("the peer does not read the answers to its TLS messages");
    }
  }

  void await_room() {
    if (!std::exchange(awaits_room_, true)) inner_->await_writable();
  }

  void on_writable() override {
    awaits_room_ = false;
    std::exchange(caller_awaits_output_, false) ? listener().on_writable() : send_ciphertext();
  }

  // The members that a send uses come first, so that they share cache lines.
  const std::unique_ptr<Socket> inner_;
  TlsSession session_;
  std::unique_ptr<PendingHandshake> handshake_;  // Null once the handshake has ended.
  // Plaintext that has been encrypted but not reported as taken, so the caller will offer it again.
  std::uint32_t unreported_bytes_ = 0;
  bool tls_failed_ = false;
  bool output_broken_ = false;
  bool awaits_room_ = false;
  bool caller_awaits_output_ = false;
  std::string unsent_;

  Loop& loop_;
  EvictingQuota& unfinished_input_;
  std::string received_;  // Ciphertext that the session has not been given yet.
  LazyTimer report_input_;
  std::unique_ptr<EvictingQuota::Claim> record_claim_;
  std::uint32_t unfinished_bytes_ = 0;  // The most that OpenSSL may hold of an unfinished record.
  bool needs_input_ = true;             // OpenSSL can produce no plaintext without more input.
  bool awaits_turn_ = false;            // `received_` is long, and waits for Work::input.
  bool has_turn_ = false;
  bool caller_awaits_input_ = false;
  bool input_ended_ = false;
};

}  // namespace

std::unique_ptr<Socket> make_tls_socket(std::shared_ptr<HandshakeQueue> handshakes,
                                        EvictingQuota& unfinished_input, TlsContext context,
                                        std::unique_ptr<Socket> inner) {
  return std::make_unique<TlsSocket>(std::move(handshakes), unfinished_input, std::move(context),
                                     std::move(inner));
}

}  // namespace gyre
