// The one file that instantiates Beast's WebSocket stream, which takes half a minute to compile.

#include "server/transport/frame_parser.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/buffers_prefix.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "server/net/evicting_quota.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/transport/frames.hpp"
#include "util/callback_guard.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using beast::error_code;

constexpr std::size_t kParserBytes = 4500;  // With Beast's stream.
constexpr std::size_t kBeastBufferBytes = 1536;

// For each loop. Asio starts on up to 128 sockets before it returns to the first.
constexpr std::size_t kMaxSpareParsers = 160;

// What Beast takes for its socket. A read waits to be fed, and the write of a pong to be confirmed.
class Layer {
 public:
  using executor_type = asio::io_context::executor_type;

  explicit Layer(asio::io_context& context) : executor_{context.get_executor()} {}

  FrameParser::User* user = nullptr;
  std::function<void(std::string)> on_pong_frame;
  std::span<char> room;

  executor_type get_executor() const { return executor_; }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const asio::mutable_buffer buffer = beast::buffers_front(buffers);
    room = {static_cast<char*>(buffer.data()), buffer.size()};
    reading_ =
        std::make_unique<OperationFor<std::decay_t<Handler>>>(std::forward<Handler>(handler));
    if (user != nullptr) user->on_hungry();
  }

  void fed(std::size_t size) { std::exchange(reading_, nullptr)->complete(size); }
  void confirm_write(std::size_t size) { std::exchange(writing_, nullptr)->complete(size); }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    error.clear();
    return write_some(buffers);
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers) {
    return asio::buffer_size(buffers);
  }

  // A pong or a close frame. The latter never has a reason, so one is made in its place.
  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    std::string frame = beast::buffers_to_string(buffers);
    if (opcode_of(frame) != Opcode::close) {
      writing_ =
          std::make_unique<OperationFor<std::decay_t<Handler>>>(std::forward<Handler>(handler));
      return on_pong_frame(std::move(frame));
    }
    asio::post(executor_, beast::bind_front_handler(std::forward<Handler>(handler), error_code{},
                                                    frame.size()));
  }

  // accept() asks that these exist, and calls neither.
  template <class Buffers>
  std::size_t read_some(const Buffers&);
  template <class Buffers>
  std::size_t read_some(const Buffers&, error_code&);

  // The socket's end is for its owner to arrange, once the writer has finished.
  friend void beast_close_socket(Layer&) {}

  template <class Handler>
  friend void async_teardown(beast::role_type, Layer& layer, Handler&& handler) {
    asio::post(layer.executor_,
               beast::bind_front_handler(std::forward<Handler>(handler), error_code{}));
  }

 private:
  struct Operation {
    virtual ~Operation() = default;
    virtual void complete(std::size_t size) = 0;
  };

  template <class Handler>
  struct OperationFor final : Operation {
    explicit OperationFor(Handler waiting) : handler{std::move(waiting)} {}
    void complete(std::size_t size) override { handler(error_code{}, size); }

    Handler handler;
  };

  executor_type executor_;
  std::unique_ptr<Operation> reading_;
  std::unique_ptr<Operation> writing_;
};

using BeastStream = websocket::stream<Layer, /*deflateSupported=*/false>;

// Beast reads only after a handshake. Any will do, and the reply goes nowhere.
void open(BeastStream& stream) {
  websocket::request_type request{http::verb::get, "/", 11};
  request.set(http::field::host, "gyre");
  request.set(http::field::connection, "upgrade");
  request.set(http::field::upgrade, "websocket");
  request.set(http::field::sec_websocket_version, "13");
  request.set(http::field::sec_websocket_key, "AAAAAAAAAAAAAAAAAAAAAA==");
  stream.accept(request);
}

class BeastFrameParser final : public FrameParser {
 public:
  explicit BeastFrameParser(asio::io_context& context) : stream_{context} {
    open(stream_);
    stream_.control_callback([this](websocket::frame_type type, beast::string_view) {
      if (type == websocket::frame_type::pong) user().on_pong();
    });
    stream_.next_layer().on_pong_frame = [this](std::string frame) {
      text_ = std::move(frame);
      report({Event::Kind::ping, text_});
    };
    read_message();
  }

  void serve(User* user, std::size_t max_message_bytes) {
    assert(size_ == 0 && stream_.is_message_done() && room().size() >= kFirstRoom);
    claim_.release();
    stream_.next_layer().user = user;
    stream_.read_message_max(max_message_bytes);
  }

  asio::io_context& context() { return stream_.get_executor().context(); }

  std::span<char> room() const override { return stream_.next_layer().room; }
  void fed(std::size_t size) override { stream_.next_layer().fed(size); }

  void charge(EvictingQuota& quota) override { claim_.hold(quota, kParserBytes + long_.size()); }

  const Event& event() const override { return event_; }

  void resume() override {
    if (event_.kind == Event::Kind::ping) {
      // Later, since Beast may still be in the call that began the write.
      asio::post(context(), callback_guard_.wrap(
                                [this] { stream_.next_layer().confirm_write(text_.size()); }));
      return;
    }
    claim_.release();
    size_ = 0;
    long_ = std::vector<char>{};
    read_message();
  }

 private:
  void read_message() {
    const std::span<char> rest = buffer().subspan(size_);
    stream_.async_read_some(asio::buffer(rest.data(), rest.size()),
                            callback_guard_.wrap([this](error_code error, std::size_t size) {
                              error ? on_error(error) : on_piece(size);
                            }));
  }

  User& user() { return *stream_.next_layer().user; }
  void on_evicted() { user().on_evicted(); }
  std::span<char> buffer() { return long_.empty() ? std::span<char>{short_} : long_; }

  void on_piece(std::size_t size) {
    size_ += size;
    if (stream_.is_message_done()) {
      const std::string_view message{buffer().data(), size_};
      // After an empty last frame Beast overlooks half a character, and expects the rest of it in
      // the next message, which may be another connection's.
      if (size == 0 && stream_.got_text() && !is_utf8(message)) {
        return fail(kBadPayload, kNotUtf8);
      }
      return report({stream_.got_text() ? Event::Kind::text : Event::Kind::binary, message});
    }
    // It grows with the bytes that come, not with the length that the peer declares. With less room
    // than its own buffer has, Beast would keep bytes back and go through Asio's queue for them.
    if (buffer().size() - size_ <
        std::clamp<std::size_t>(stream_.read_size_hint(), 1, kBeastBufferBytes)) {
      const bool was_short = long_.empty();
      long_.resize(was_short ? 4 * short_.size() : 2 * long_.size());
      if (was_short) std::copy_n(short_.begin(), size_, long_.begin());
    }
    read_message();
  }

  void on_error(error_code error) {
    const std::string reason = error.message();
    if (error == websocket::error::closed) {
      const std::uint16_t status = stream_.reason().code;
      if (status > kLastCloseStatus) return fail(kProtocolError, "bad close status");
      end("the client closed it", status == websocket::close_code::none
                                      ? whole_frame(Opcode::close, {})
                                      : close_frame(status, {}));
    } else if (error == websocket::error::message_too_big) {
      end(kTooLong, close_frame(kTooBig, {}));
    } else if (error == websocket::error::bad_frame_payload) {
      fail(kBadPayload, kNotUtf8);
    } else if (error == websocket::condition::protocol_violation) {
      fail(kProtocolError, reason);
    } else {
      end(reason, {});
    }
  }

  void fail(std::uint16_t status, std::string_view reason) {
    end(reason, close_frame(status, reason));
  }

  void end(std::string_view reason, Packet answer) {
    text_ = reason;
    report({Event::Kind::end, text_, std::move(answer)});
  }

  void report(Event event) {
    event_ = std::move(event);
    user().on_event();
  }

  BeastStream stream_;
  std::array<char, 1024> short_;
  std::vector<char> long_;
  std::size_t size_ = 0;
  Event event_;
  std::string text_;  // The bytes of an event that is no message.
  EvictingQuota::Claim claim_{Waker::to<&BeastFrameParser::on_evicted>(*this)};
  CallbackGuard callback_guard_;
};

// One loop's parsers that nobody has borrowed. As a service, it ends before the context they use.
struct Spares final : asio::execution_context::service {
  using service::service;
  static inline asio::execution_context::id id;

  void shutdown() override { parsers.clear(); }

  std::vector<std::unique_ptr<FrameParser>> parsers;
};

auto& spares_of(asio::execution_context& context) {
  return asio::use_service<Spares>(context).parsers;
}

}  // namespace

std::unique_ptr<FrameParser> FrameParser::borrow(Loop& loop, User& user,
                                                 std::size_t max_message_bytes) {
  auto& spares = spares_of(io_context_of(loop));
  if (spares.empty()) spares.push_back(std::make_unique<BeastFrameParser>(io_context_of(loop)));
  std::unique_ptr<FrameParser> parser = std::move(spares.back());
  spares.pop_back();
  static_cast<BeastFrameParser&>(*parser).serve(&user, max_message_bytes);
  return parser;
}

void FrameParser::give_back(std::unique_ptr<FrameParser> parser) {
  auto& returned = static_cast<BeastFrameParser&>(*parser);
  returned.serve(nullptr, 0);
  auto& spares = spares_of(returned.context());
  // Another must go: this one is our caller.
  if (spares.size() == kMaxSpareParsers) spares.pop_back();
  spares.push_back(std::move(parser));
}

}  // namespace gyre
