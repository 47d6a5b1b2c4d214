// The one file that instantiates Beast's WebSocket stream, which takes half a minute to compile.

#include "server/transport/frame_reader.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/buffers_prefix.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "proto/utf8.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/lifeline.hpp"
#include "server/runtime/loop.hpp"
#include "server/transport/deflate.hpp"
#include "server/transport/frame_scanner.hpp"
#include "server/transport/frames.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using beast::error_code;
using websocket::close_code;

constexpr std::uint16_t kLastCloseStatus = 4999;
constexpr std::string_view kNotUtf8 = "text is not UTF-8";

// A few bytes can stand for a lot of work, so a message that inflates to more ends its connection's
// share of the loop's turn.
constexpr std::size_t kMuchInflatedBytes = 4096;

// What only a connection with compression has.
struct Inflation {
  Inflation(Loop& home, std::size_t limit, Waker read_on)
      : loop{home}, max_bytes{limit}, next_turn{read_on} {}

  Loop& loop;
  std::size_t max_bytes;
  Timer next_turn;
  FrameScanner scanner;
  char* unscanned = nullptr;  // Where the pending read puts its bytes.
};

// What Beast takes for its socket. Reads go to the real one, writes to the listener.
class Layer {
 public:
  using executor_type = asio::io_context::executor_type;

  Layer(const executor_type& executor, Socket& socket, FrameReader::Listener& listener,
        std::unique_ptr<Inflation> inflation)
      : executor_{executor},
        socket_{socket},
        listener_{listener},
        inflation_{std::move(inflation)} {}

  Inflation* inflation() const { return inflation_.get(); }

  executor_type get_executor() const { return executor_; }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const asio::mutable_buffer buffer = beast::buffers_front(buffers);
    reading_ = std::make_unique<ReadFor<std::decay_t<Handler>>>(std::forward<Handler>(handler));
    if (inflation_) inflation_->unscanned = static_cast<char*>(buffer.data());
    socket_.read({static_cast<char*>(buffer.data()), buffer.size()});
  }

  void on_read(std::size_t size) {
    if (inflation_) inflation_->scanner.scan({inflation_->unscanned, size});
    std::exchange(reading_, nullptr)->complete(size == 0 ? asio::error::eof : error_code{}, size);
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    error.clear();
    return write_some(buffers);
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers) {
    const std::string bytes = beast::buffers_to_string(buffers);
    listener_.on_reply(bytes);
    return bytes.size();
  }

  // A pong or a close frame. The latter never has a reason, so Stream makes one in its place.
  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    const std::string frame = beast::buffers_to_string(buffers);
    if (opcode_of(frame) != Opcode::close) listener_.on_reply(frame);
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
  struct Read {
    virtual ~Read() = default;
    virtual void complete(error_code error, std::size_t size) = 0;
  };

  template <class Handler>
  struct ReadFor final : Read {
    explicit ReadFor(Handler waiting) : handler{std::move(waiting)} {}
    void complete(error_code error, std::size_t size) override { handler(error, size); }

    Handler handler;
  };

  executor_type executor_;
  Socket& socket_;
  FrameReader::Listener& listener_;
  std::unique_ptr<Read> reading_;
  std::unique_ptr<Inflation> inflation_;
};

}  // namespace

class FrameReader::Stream {
 public:
  Stream(Loop& loop, Socket& socket, Listener& listener, MessageLimits limits)
      : listener_{listener},
        beast_{io_context_of(loop).get_executor(), socket, listener,
               limits.inflated_bytes == 0
                   ? nullptr
                   : std::make_unique<Inflation>(loop, limits.inflated_bytes,
                                                 Waker::to<&Stream::read_more>(*this))} {
    beast_.read_message_max(limits.bytes);
    beast_.control_callback([&listener](websocket::frame_type type, beast::string_view) {
      if (type == websocket::frame_type::pong) listener.on_pong();
    });
  }

  void accept(const Handshake& handshake) {
    websocket::request_type request{http::verb::get, "/", 11};
    request.set(http::field::host, "gyre");
    request.set(http::field::connection, "upgrade");
    request.set(http::field::upgrade, "websocket");
    request.set(http::field::sec_websocket_version, "13");
    request.set(http::field::sec_websocket_key, handshake.key);

    // Beast calls it only inside accept().
    beast_.set_option(websocket::stream_base::decorator{[&](websocket::response_type& reply) {
      reply.set(http::field::server, "gyre");
      for (const auto& [field, value] :
           {std::pair{http::field::sec_websocket_protocol, handshake.subprotocol},
            std::pair{http::field::sec_websocket_extensions, handshake.extensions}}) {
        if (!value.empty()) reply.set(field, value);
      }
    }});
    error_code error;  // It would show again in the first read.
    beast_.accept(request, error);
  }

  void read_more() {
    const std::span<char> room = buffer().subspan(size_);
    beast_.async_read_some(asio::buffer(room.data(), room.size()),
                           lifeline_.guard([this](error_code error, std::size_t size) {
                             error ? on_error(error) : on_piece(size);
                           }));
  }

  void on_read(std::size_t size) { beast_.next_layer().on_read(size); }

 private:
  std::span<char> buffer() { return long_.empty() ? std::span<char>{short_} : long_; }

  void on_piece(std::size_t size) {
    size_ += size;
    if (beast_.is_message_done()) {
      const bool wants_more = on_message({buffer().data(), size_});
      size_ = 0;
      long_ = std::vector<char>{};
      if (!wants_more) return;
    } else if (size_ == buffer().size()) {
      // It grows with the bytes that come, not with the length that the peer declares.
      long_.resize(std::max<std::size_t>(2 * size_, 1024));
      if (size_ == short_.size()) std::ranges::copy(short_, long_.begin());
    }
    read_more();
  }

  // Returns whether to read on at once.
  bool on_message(std::string_view payload) {
    using Kind = FrameScanner::Kind;
    Inflation* inflation = beast_.next_layer().inflation();
    const Kind kind = inflation != nullptr ? inflation->scanner.take_message() : Kind::plain;
    if (kind == Kind::plain) return listener_.on_message(payload, beast_.got_text());

    const bool is_text = kind == Kind::compressed_text;
    const auto message = inflate_message(payload, inflation->max_bytes);
    if (!message && message.error() == InflateError::too_big) {
      fail(close_code::too_big, "message too big after decompression");
    } else if (!message) {
      fail(close_code::bad_payload, "invalid compressed data");
    } else if (is_text && !proto::is_utf8(*message)) {
      fail(close_code::bad_payload, kNotUtf8);
    } else if (listener_.on_message(*message, is_text)) {
      if (message->size() <= kMuchInflatedBytes) return true;
      inflation->loop.defer(inflation->next_turn);
    }
    return false;
  }

  void on_error(error_code error) {
    const std::string reason = error.message();
    if (error == websocket::error::closed) {
      const std::uint16_t status = beast_.reason().code;
      if (status > kLastCloseStatus) return fail(close_code::protocol_error, "bad close status");
      listener_.on_input_end(reason, status == close_code::none ? whole_frame(Opcode::close, {})
                                                                : close_frame(status, {}));
    } else if (error == websocket::error::message_too_big) {
      listener_.on_input_end(reason, close_frame(close_code::too_big, {}));
    } else if (error == websocket::error::bad_frame_payload) {
      fail(close_code::bad_payload, kNotUtf8);
    } else if (error == websocket::condition::protocol_violation) {
      fail(close_code::protocol_error, reason);
    } else {
      listener_.on_input_end(reason, {});
    }
  }

  void fail(close_code status, std::string_view reason) {
    listener_.on_input_end(reason, close_frame(status, reason));
  }

  Listener& listener_;
  websocket::stream<Layer, /*deflateSupported=*/false> beast_;
  // An idle connection has only these few bytes to read into.
  std::array<char, 16> short_;
  std::vector<char> long_;
  std::size_t size_ = 0;
  Lifeline lifeline_;
};

FrameReader::FrameReader(Loop& loop, Socket& socket, Listener& listener, MessageLimits limits)
    : stream_{std::make_unique<Stream>(loop, socket, listener, limits)} {}

FrameReader::~FrameReader() = default;

void FrameReader::accept(const Handshake& handshake) { stream_->accept(handshake); }
void FrameReader::read_message() { stream_->read_more(); }
void FrameReader::on_read(std::size_t size) { stream_->on_read(size); }

}  // namespace gyre
