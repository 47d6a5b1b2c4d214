// The one file that instantiates Beast's WebSocket stream, which takes half a minute to compile.

#include "server/transport/frame_parser.hpp"

#include <algorithm>
#include <cassert>
#include <functional>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/buffers_prefix.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "server/runtime/asio_reactor.hpp"
#include "server/transport/frames.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using beast::error_code;

constexpr std::size_t kParserBytes = 4500;  // The size of a parser, including Beast's stream.
constexpr std::size_t kBeastBufferBytes = 1536;

// For each loop. Each connection that sends several messages at once holds one until the next turn.
constexpr std::size_t kMaxPooledParsers = 160;

// The layer under Beast's stream, in place of a socket. A read waits for complete_read(), and the
// write of a pong waits for complete_write().
class MemorySocket {
 public:
  using executor_type = asio::io_context::executor_type;

  explicit MemorySocket(asio::io_context& context) : executor_{context.get_executor()} {}

  FrameParser::Listener* listener = nullptr;
  std::function<void(std::string)> on_pong_frame;
  std::span<char> input_buffer;

  executor_type get_executor() const { return executor_; }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const asio::mutable_buffer buffer = beast::buffers_front(buffers);
    input_buffer = {static_cast<char*>(buffer.data()), buffer.size()};
    reading_ = erase_type(std::forward<Handler>(handler));
    if (listener != nullptr) listener->on_need_input();
  }

  void complete_read(std::size_t size) { std::exchange(reading_, nullptr)->complete(size); }
  void complete_write(std::size_t size) { std::exchange(writing_, nullptr)->complete(size); }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    error.clear();
    return write_some(buffers);
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers) {
    return asio::buffer_size(buffers);
  }

  // Beast writes only pongs and close frames. Its close frame never has a reason, so it is
  // discarded, and FrameParser builds its own.
  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    std::string frame = beast::buffers_to_string(buffers);
    if (opcode_of(frame) != Opcode::close) {
      writing_ = erase_type(std::forward<Handler>(handler));
      return on_pong_frame(std::move(frame));
    }
    asio::post(executor_, beast::bind_front_handler(std::forward<Handler>(handler), error_code{},
                                                    frame.size()));
  }

  // accept() requires these declarations, but never calls them.
  template <class Buffers>
  std::size_t read_some(const Buffers&);
  template <class Buffers>
  std::size_t read_some(const Buffers&, error_code&);

  // These do nothing: the owner of the real socket closes it when the writer has finished.
  friend void beast_close_socket(MemorySocket&) {}

  template <class Handler>
  friend void async_teardown(beast::role_type, MemorySocket& socket, Handler&& handler) {
    asio::post(socket.executor_,
               beast::bind_front_handler(std::forward<Handler>(handler), error_code{}));
  }

 private:
  struct Operation {
    virtual ~Operation() = default;
    virtual void complete(std::size_t size) = 0;
  };

  // Beast's handlers are move-only, so std::function cannot hold them.
  template <class Handler>
  static std::unique_ptr<Operation> erase_type(Handler handler) {
    struct Typed final : Operation {
      explicit Typed(Handler waiting) : stored{std::move(waiting)} {}
      void complete(std::size_t size) override { stored(error_code{}, size); }
      Handler stored;
    };
    return std::make_unique<Typed>(std::move(handler));
  }

  executor_type executor_;
  std::unique_ptr<Operation> reading_;
  std::unique_ptr<Operation> writing_;
};

using BeastStream = websocket::stream<MemorySocket, /*deflateSupported=*/false>;

// Beast reads frames only after a handshake. Any request will do, and the response is discarded.
void fake_handshake(BeastStream& stream) {
  websocket::request_type request{http::verb::get, "/", 11};
  request.set(http::field::host, "gyre");
  request.set(http::field::connection, "upgrade");
  request.set(http::field::upgrade, "websocket");
  request.set(http::field::sec_websocket_version, "13");
  request.set(http::field::sec_websocket_key, "AAAAAAAAAAAAAAAAAAAAAA==");
  stream.accept(request);
}

// One loop's idle parsers. As an Asio service, it is shut down before the context that they use.
struct ParserPool final : asio::execution_context::service {
  using service::service;
  static inline asio::execution_context::id id;

  void shutdown() override { parsers.clear(); }

  std::vector<std::unique_ptr<FrameParser>> parsers;
};

auto& pool_of(asio::execution_context& context) {
  return asio::use_service<ParserPool>(context).parsers;
}

}  // namespace

struct FrameParser::Stream : BeastStream {
  using BeastStream::BeastStream;
};

std::unique_ptr<FrameParser> FrameParser::acquire(Loop& loop, Listener& listener,
                                                  std::size_t max_message_bytes) {
  auto& pool = pool_of(io_context_of(loop));
  if (pool.empty()) pool.push_back(std::make_unique<FrameParser>(io_context_of(loop)));
  std::unique_ptr<FrameParser> parser = std::move(pool.back());
  pool.pop_back();
  parser->attach(&listener, max_message_bytes);
  return parser;
}

void FrameParser::release(std::unique_ptr<FrameParser> parser) {
  parser->attach(nullptr, 0);
  auto& pool = pool_of(parser->stream_->get_executor().context());
  // If the pool is full, another parser is dropped, because this one is still on the call stack.
  if (pool.size() == kMaxPooledParsers) pool.pop_back();
  pool.push_back(std::move(parser));
}

FrameParser::FrameParser(asio::io_context& context) : stream_{std::make_unique<Stream>(context)} {
  fake_handshake(*stream_);
  stream_->control_callback([this](websocket::frame_type type, beast::string_view) {
    if (type == websocket::frame_type::pong) listener().on_pong();
  });
  stream_->next_layer().on_pong_frame = [this](std::string frame) {
    event_text_ = std::move(frame);
    report({Event::Kind::ping, event_text_});
  };
  read_message();
}

FrameParser::~FrameParser() = default;

void FrameParser::attach(Listener* listener, std::size_t max_message_bytes) {
  assert(message_size_ == 0 && stream_->is_message_done());
  assert(input_buffer().size() >= kMinFirstBufferBytes);
  claim_.release();
  stream_->next_layer().listener = listener;
  stream_->read_message_max(max_message_bytes);
}

FrameParser::Listener& FrameParser::listener() { return *stream_->next_layer().listener; }
std::span<char> FrameParser::input_buffer() const { return stream_->next_layer().input_buffer; }
void FrameParser::commit(std::size_t size) { stream_->next_layer().complete_read(size); }

void FrameParser::charge(EvictingQuota& quota) {
  claim_.hold(quota, kParserBytes + long_message_.size());
}

void FrameParser::resume() {
  if (event_.kind == Event::Kind::ping) {
    // This is posted, because Beast may still be inside the call that started the write.
    asio::post(stream_->get_executor(), callback_guard_.wrap([this] {
      stream_->next_layer().complete_write(event_text_.size());
    }));
    return;
  }
  claim_.release();
  message_size_ = 0;
  long_message_ = std::vector<char>{};
  read_message();
}

std::span<char> FrameParser::message_buffer() {
  return long_message_.empty() ? std::span<char>{short_message_} : long_message_;
}

void FrameParser::read_message() {
  const auto on_read = [this](error_code error, std::size_t size) {
    if (!error) return on_message_part(size);
    if (error == websocket::error::closed) {
      const std::uint16_t status = stream_->reason().code;
      if (status > kLastCloseStatus) return fail(kProtocolError, "bad close status");
      return end("the client closed it", status == websocket::close_code::none
                                             ? whole_frame(Opcode::close, {})
                                             : close_frame(status, {}));
    }
    if (error == websocket::error::message_too_big) return end(kTooLong, close_frame(kTooBig, {}));
    if (error == websocket::error::bad_frame_payload) return fail(kBadPayload, kNotUtf8);
    const std::string reason = error.message();
    if (error == websocket::condition::protocol_violation) return fail(kProtocolError, reason);
    end(reason, {});
  };
  const std::span<char> rest = message_buffer().subspan(message_size_);
  stream_->async_read_some(asio::buffer(rest.data(), rest.size()), callback_guard_.wrap(on_read));
}

void FrameParser::on_message_part(std::size_t size) {
  message_size_ += size;
  if (stream_->is_message_done()) {
    const std::string_view message{message_buffer().data(), message_size_};
    // If the last frame is empty, Beast misses an incomplete UTF-8 character before it, and expects
    // the rest of the character in the next message, which may belong to another connection.
    if (size == 0 && stream_->got_text() && !is_utf8(message)) return fail(kBadPayload, kNotUtf8);
    return report({stream_->got_text() ? Event::Kind::text : Event::Kind::binary, message});
  }
  // The buffer grows with the bytes that arrive, not with the length that the peer declares. If it
  // had less room than Beast's own buffer, Beast would hold bytes back and post a handler for them.
  if (message_buffer().size() - message_size_ <
      std::clamp<std::size_t>(stream_->read_size_hint(), 1, kBeastBufferBytes)) {
    const bool was_short = long_message_.empty();
    long_message_.resize(was_short ? 4 * short_message_.size() : 2 * long_message_.size());
    if (was_short) std::copy_n(short_message_.begin(), message_size_, long_message_.begin());
  }
  read_message();
}

void FrameParser::fail(std::uint16_t status, std::string_view reason) {
  end(reason, close_frame(status, reason));
}

void FrameParser::end(std::string_view reason, Packet close_frame) {
  event_text_ = reason;
  report({Event::Kind::end, event_text_, std::move(close_frame)});
}

void FrameParser::report(Event event) {
  event_ = std::move(event);
  listener().on_event();
}

}  // namespace gyre
