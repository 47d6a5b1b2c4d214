#include "server/http/http_connection.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "server/http/error_responses.hpp"
#include "server/http/request_parser.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre {
namespace {

using namespace std::chrono_literals;

// These two count from a request's first byte, or for the first request from the accept.
constexpr Duration kHeadTimeout = 10s;
constexpr Duration kRequestTimeout = 30s;
constexpr Duration kWriteTimeout = 10s;  // Without progress.
constexpr Duration kIdleTimeout = 5min;

constexpr std::size_t kFirstInputBytes = 1024;
// The buffers that an authenticated caller keeps between requests, to avoid allocating for each.
constexpr std::size_t kMaxKeptBytes = std::size_t{64} << 10;

constexpr std::string_view kTooMuchInput = "too much unfinished input is held";
constexpr std::string_view kTooManyBodies = "too many large request bodies are in progress";

// After writing this much of a response, the connection yields to the loop.
constexpr std::size_t kMaxWriteBytes = std::size_t{256} << 10;

class HttpConnection final : public Connection, private Socket::Listener {
 public:
  HttpConnection(Connections& owner, Loop& loop, const Router& router,
                 std::unique_ptr<Socket> socket, ConnectionBudget::Kind kind)
      : Connection{owner, loop},
        router_{router},
        socket_{std::move(socket)},
        request_start_{loop.now()} {
    request_.socket = socket_.get();
    socket_->set_listener(*this);
    budget().make_evictable(loop, kind, socket_claim_);
    read_more();
  }

  void shut_down() override {
    stopping_ = true;
    if (state_ == State::idle || state_ == State::head || refusal_) return destroy_later();
    if (state_ != State::body) return;
    request_start_ =
        std::min(request_start_, home().now() - kRequestTimeout + Connections::kLingerTimeout);
    home().schedule(deadline_, request_start_ + kRequestTimeout);
  }

 private:
  enum class State { idle, head, body, responding, writing };

  ConnectionBudget& budget() const { return connections().budget(); }
  void mark_idle() { budget().make_evictable(home(), ConnectionBudget::Kind::idle, socket_claim_); }

  void on_readable() override { home().dispatch(work_queue_, read_); }

  void read() {
    if (destroy_pending()) return;
    const auto size = socket_->read(std::span{input_}.subspan(unparsed_.size()));
    if (!size && state_ == State::body && !refusal_) drop("it hung up before the body's end");
    if (!size) return destroy_later();
    if (*size == 0) return socket_->await_readable();
    unparsed_ = {input_.data(), unparsed_.size() + *size};
    parse();
  }

  void on_writable() override {
    if (!destroy_pending()) write();
  }

  void on_deadline() {
    if (state_ == State::idle || refusal_) return destroy_later();
    if (state_ == State::writing) return drop("it read nothing of the response for 10 s");
    if (state_ == State::body) return drop("its request did not arrive whole within 30 s");
    drop("its TLS handshake, if any, and its request's header did not arrive within 10 s");
  }

  void drop(std::string_view reason) {
    if (destroy_pending()) return;
    static log::Throttled dropped{"connection dropped"};
    dropped.write(log::Level::info, reason,
                  {{"path", state_ == State::head ? std::string_view{} : request_.path},
                   {"address", socket_->peer_address()},
                   {"reason", reason}});
    destroy_later();
  }

  void on_socket_evicted() { close_as_overloaded(ConnectionBudget::kTooManyPending); }
  void on_input_evicted() { close_as_overloaded(kTooMuchInput); }

  void close_as_overloaded(std::string_view reason) {
    if (destroy_pending()) return;
    if (state_ != State::idle && state_ != State::writing) {
      const HttpResponse response = HttpResponse::overloaded(reason);
      response.append_head(output_);
      response.append_sized_body(output_);
      socket_->write(std::string_view{output_}.substr(written_));  // Best effort; it cannot wait.
    }
    socket_claim_.release();
    input_claim_.release();
    destroy_later();
  }

  void parse() {
    if (destroy_pending()) return;
    if (state_ == State::idle && !unparsed_.empty()) {
      state_ = State::head;
      request_start_ = home().now();
    }
    for (;;) {
      switch (parser_.parse(unparsed_)) {
        case RequestParser::Step::need_more:
          return reserve_body() ? read_more() : refuse_and_close();
        case RequestParser::Step::failed:
          return refuse_and_close();
        case RequestParser::Step::request:
          return dispatch();
        case RequestParser::Step::head:
          if (!accept_head()) return;
      }
    }
  }

  void read_more() {
    const std::size_t kept = unparsed_.size();
    const bool was_full = unparsed_.data() + kept == input_.data() + input_.size();
    if (unparsed_.data() != input_.data()) std::ranges::copy(unparsed_, input_.begin());
    if (was_full) input_.resize(std::min(4 * input_.size(), RequestParser::kMaxHeadBytes));
    unparsed_ = {input_.data(), kept};
    socket_->await_readable();

    if (state_ == State::idle) return home().schedule(deadline_, kIdleTimeout);
    claim_input();
    home().schedule(deadline_,
                    request_start_ + (state_ == State::head ? kHeadTimeout : kRequestTimeout));
  }

  std::size_t held_bytes() const {
    return input_.capacity() + request_.allocated_bytes() + output_.capacity();
  }

  void claim_input() {
    const std::size_t bytes = held_bytes();
    if (authenticated_ || bytes <= ConnectionBudget::kUncountedBytes) return input_claim_.release();
    input_claim_.hold(budget().unfinished_input(home()), bytes);
  }

  // Returns false, and sets `refusal_`, if there is no room for an authenticated request's body.
  bool reserve_body() {
    if (!authenticated_) return true;
    if (reservation_.grow_to(std::max(parser_.declared_length(), request_.body.size()))) {
      request_.body.reserve(parser_.declared_length());
      return true;
    }
    refusal_ = refuse_request(request_, HttpResponse::overloaded(kTooManyBodies), kTooManyBodies);
    return false;
  }

  // Routes the request and checks its head. Returns false if it has been refused and answered.
  bool accept_head() {
    state_ = State::body;
    route_ = router_.find(request_.path);
    keep_alive_ = parser_.keep_alive();
    refusal_.reset();
    if (route_ == nullptr) {
      refusal_ = router_.respond_without_route(request_);
    } else if (route_->check_head) {
      refusal_ = route_->check_head(request_);
    }
    authenticated_ = !refusal_ && route_->authenticates;
    if (authenticated_) socket_claim_.release();

    // The body of a refused request is still read if it is short and the client is sending it
    // anyway. That keeps the connection usable.
    const bool expects_continue = !request_.http_1_0 && parser_.has_body() &&
                                  request_.headers.list_contains("Expect", "100-continue");
    const bool fits =
        parser_.limit_body(refusal_ ? RequestParser::kMaxHeadBytes : route_->max_body_bytes);
    if (!fits || (refusal_ && expects_continue) || !reserve_body()) {
      refuse_and_close();
      return false;
    }
    if (expects_continue) {
      // Whatever the socket does not take now is sent before the response.
      output_ = "HTTP/1.1 100 Continue\r\n\r\n";
      written_ = socket_->write(output_).value_or(0);
    }
    return true;
  }

  // Refuses a request that was not read to its end, which means that the connection must close.
  void refuse_and_close() {
    keep_alive_ = false;
    if (refusal_) return send(*std::exchange(refusal_, std::nullopt));
    const auto& [status, reason] = parser_.failure();
    send(refuse_request(request_, HttpResponse::plain(status),
                        status == 413 && route_ != nullptr ? describe_body_limit() : reason));
  }

  std::string describe_body_limit() const {
    const std::string& option = route_->max_body_option;
    return "the body is too long: the limit is " + std::to_string(route_->max_body_bytes) +
           " bytes" + (option.empty() ? "" : ", set by " + option);
  }

  void dispatch() {
    deadline_.cancel();
    claim_input();
    if (!refusal_ && route_->check_body) refusal_ = route_->check_body(request_);
    if (refusal_) return send(*std::exchange(refusal_, std::nullopt));
    if (route_->respond) {
      state_ = State::responding;
      work_queue_ = Work::api;
      if (!authenticated_) mark_idle();
      response_task_ = respond();
      return;
    }
    if (!unparsed_.empty() && !request_.headers.get("Upgrade").empty()) {
      keep_alive_ = false;
      return send(refuse_request(request_, HttpResponse::plain(400),
                                 "the client sent frames before the upgrade was answered"));
    }
    count_request(request_.headers.get("Upgrade").empty() ? 200 : 101);
    socket_claim_.release();
    input_claim_.release();
    destroy_later();
    route_->take_over(home(), request_, std::move(socket_));
  }

  Async<> respond() {
    Async<HttpResponse> response = route_->respond(home(), request_);
    send(co_await response);
    co_return Done{};
  }

  void count_request(int status) const {
    if (!metrics::switches.http_requests || route_ == nullptr) return;
    metrics::http_requests.at(route_->path, request_.method, status).add();
  }

  void send(HttpResponse response) {
    if (destroy_pending()) return;
    count_request(response.status);
    if (route_ != nullptr && route_->add_headers) route_->add_headers(request_, response);
    keep_alive_ = keep_alive_ && !stopping_;

    response.append_head(output_);
    if (!keep_alive_) {
      output_ += "Connection: close\r\n";
    } else if (request_.http_1_0) {
      output_ += "Connection: keep-alive\r\n";
    }
    std::size_t more_bytes = 0;
    for (const std::string& piece : response.more_body) more_bytes += piece.size();
    if (response.status != 204) {
      const std::size_t length = response.body.size() + more_bytes;
      output_.append("Content-Length: ").append(std::to_string(length)) += "\r\n";
    }
    output_ += "\r\n";
    if (request_.method != "HEAD") {
      output_ += response.body;
      queued_pieces_ = std::move(response.more_body);
      queued_bytes_.set(more_bytes);
      std::ranges::reverse(queued_pieces_);
    }

    state_ = State::writing;
    write();
  }

  void write() {
    for (std::size_t total = 0; written_ < output_.size() || take_next_piece();) {
      const std::string_view bytes = std::string_view{output_}.substr(written_, kMaxWriteBytes);
      const auto written = total < kMaxWriteBytes ? socket_->write(bytes) : 0;
      if (!written) return destroy_later();
      written_ += *written;
      total += *written;
      if (*written < bytes.size()) {
        if (total > 0 || !deadline_.pending()) home().schedule(deadline_, kWriteTimeout);
        return socket_->await_writable();
      }
    }

    deadline_.cancel();
    if (keep_alive_ && !stopping_) return await_next_request();
    socket_claim_.release();
    connections().linger(home(), std::move(socket_));
    destroy_later();
  }

  bool take_next_piece() {
    if (queued_pieces_.empty()) return false;
    output_ = std::move(queued_pieces_.back());
    queued_pieces_.pop_back();
    queued_bytes_.set(queued_bytes_.get() - output_.size());
    written_ = 0;
    return true;
  }

  void await_next_request() {
    state_ = State::idle;
    route_ = nullptr;
    written_ = 0;
    output_.clear();
    parser_.reset();
    if (held_bytes() > (authenticated_ ? kMaxKeptBytes : ConnectionBudget::kUncountedBytes)) {
      free_buffers();
    }
    reservation_.release();
    input_claim_.release();
    if (std::exchange(authenticated_, false)) mark_idle();
    // A pipelined request is queued, because this may be running inside the previous one's
    // coroutine.
    unparsed_.empty() ? read_more() : home().enqueue(work_queue_, parse_);
  }

  void free_buffers() {
    // Assigning an empty request would leave the strings their capacity, so they are moved out.
    const HttpRequest freed = std::exchange(request_, {.socket = socket_.get()});
    output_.shrink_to_fit();
    if (!unparsed_.empty()) return;
    input_ = std::vector<char>(kFirstInputBytes);
    unparsed_ = {};
  }

  const Router& router_;
  std::vector<char> input_ = std::vector<char>(kFirstInputBytes);
  std::string_view unparsed_;
  std::unique_ptr<Socket> socket_;

  HttpRequest request_;
  RequestParser parser_{request_};
  const Route* route_ = nullptr;
  std::optional<HttpResponse> refusal_;
  Async<> response_task_;
  std::string output_;
  std::size_t written_ = 0;
  std::vector<std::string> queued_pieces_;  // In reverse order.
  ResponseBytes queued_bytes_;

  State state_ = State::head;
  // Work::api after the first request, so that a known caller does not wait behind new connections.
  Work work_queue_ = Work::accept;
  bool keep_alive_ = false;
  bool authenticated_ = false;  // Applies to the request in progress.
  bool stopping_ = false;
  TimePoint request_start_;
  Timer deadline_{Waker::to<&HttpConnection::on_deadline>(*this)};
  Timer read_{Waker::to<&HttpConnection::read>(*this)};
  Timer parse_{Waker::to<&HttpConnection::parse>(*this)};
  EvictingQuota::Claim socket_claim_{Waker::to<&HttpConnection::on_socket_evicted>(*this)};
  EvictingQuota::Claim input_claim_{Waker::to<&HttpConnection::on_input_evicted>(*this)};
  ConnectionBudget::Reservation reservation_{budget()};
};

}  // namespace

void serve_http(Connections& connections, Loop& loop, const Router& router,
                std::unique_ptr<Socket> socket, ConnectionBudget::Kind kind) {
  connections.adopt(
      std::make_unique<HttpConnection>(connections, loop, router, std::move(socket), kind));
}

}  // namespace gyre
