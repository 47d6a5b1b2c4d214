#include "server/transport/frame_reader.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "server/runtime/loop.hpp"
#include "server/transport/deflate.hpp"
#include "server/transport/frames.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

using EventKind = FrameParser::Event::Kind;

// What a message or a pong costs of the inline budget, in addition to its bytes.
constexpr std::size_t kMessageCost = 1024;

// How much of a long message is read in one turn.
constexpr std::size_t kMaxStepBytes = std::size_t{128} << 10;

}  // namespace

FrameReader::FrameReader(Loop& loop, Socket& socket, FrameListener& listener, MessageLimits limits,
                         EvictingQuota& unfinished_input)
    : loop_{loop},
      socket_{socket},
      listener_{listener},
      unfinished_input_{unfinished_input},
      limits_{limits},
      scanner_{limits.inflated_bytes > 0} {}

void FrameReader::read_message() {
  is_paused_ = false;
  if (state_ == State::needs_input) return await_socket();
  if (state_ != State::has_event) return;
  // Always deferred, because the caller is the listener that would receive the event.
  fits_inline_budget() ? loop_.defer(step_) : loop_.enqueue(Work::input, step_);
}

std::span<char> FrameReader::input_buffer() {
  return parser_ ? parser_->input_buffer() : first_bytes_;
}

void FrameReader::await_socket() {
  socket_.await_readable();
  // Otherwise what is left of the inline budget has to be remembered.
  const bool is_idle = !parser_ && was_socket_empty_;
  state_ = is_idle ? State::idle : State::busy;
  if (is_idle) loop_.defer(step_);
}

void FrameReader::on_readable(bool is_first) {
  step_.cancel();
  state_ = State::readable;
  is_first ? loop_.dispatch(Work::accept, step_) : read_socket();
}

void FrameReader::read_socket() {
  state_ = State::busy;
  const std::optional<std::size_t> size = socket_.read(input_buffer());
  if (!size) return listener_.on_hang_up();
  if (*size == 0) {
    was_socket_empty_ = true;
    return await_socket();
  }
  const Work queue = parser_ ? Work::input : budget_for_frame(first_bytes_[0]);
  take_input(*size);
  schedule_step(queue);
}

// Sets the inline budget from the first byte of a frame, and returns the queue for heavy input.
// This needs no parser, so a frame waits in its queue without holding one.
Work FrameReader::budget_for_frame(char first_byte) {
  const Opcode opcode = opcode_of({&first_byte, 1});
  const bool is_compressed = (static_cast<unsigned char>(first_byte) & kCompressedBit) != 0;
  if (is_compressed || opcode == Opcode::ping || opcode == Opcode::close) {
    inline_budget_ = 0;
  } else if (was_socket_empty_) {
    inline_budget_ = kInlineBudgetBytes;
  }
  return opcode == Opcode::close ? Work::close : Work::input;
}

void FrameReader::take_input(std::size_t size) {
  was_socket_empty_ = size < input_buffer().size();
  scanner_.scan(input_buffer().first(size));
  spend_budget(size);
  input_size_ = size;
  state_ = State::has_input;
}

// Once heavy input has its turn, as much of the message as has arrived is read and delivered in
// that one step. So in a burst, long messages wait in the kernel, and only those of slow senders
// take memory here.
void FrameReader::parse_input() {
  const bool was_queued = !fits_inline_budget();
  if (!parser_) {
    parser_ = FrameParser::acquire(loop_, *this, limits_.bytes);
    std::copy_n(first_bytes_.begin(), input_size_, parser_->input_buffer().begin());
  }
  is_parsing_ = true;
  for (std::size_t total = 0; state_ == State::has_input;) {
    state_ = State::busy;
    total += input_size_;
    parser_->commit(input_size_);
    if (!was_queued || state_ != State::needs_input || !parser_ || total >= kMaxStepBytes) break;
    if (const std::size_t size = socket_.read(input_buffer()).value_or(0)) take_input(size);
  }
  is_parsing_ = false;

  if (state_ == State::needs_input) return await_input();
  if (state_ == State::has_event) was_queued ? step() : schedule_event();
}

void FrameReader::await_input() {
  if (parser_) parser_->charge(unfinished_input_);
  if (!is_paused_) await_socket();
}

// The parser keeps running during a pause, so that it can be released if no more input has arrived.
void FrameReader::on_need_input() {
  if (scanner_.between_messages()) FrameParser::release(std::move(parser_));
  state_ = State::needs_input;
  if (!is_parsing_) await_input();
}

void FrameReader::on_event() {
  const FrameParser::Event& event = parser_->event();
  const bool is_message = event.kind == EventKind::text || event.kind == EventKind::binary;
  message_kind_ = is_message ? scanner_.take_message() : FrameScanner::Kind::plain;
  const bool is_light = is_message && message_kind_ == FrameScanner::Kind::plain;
  spend_budget(is_light ? kMessageCost : kInlineBudgetBytes);
  state_ = State::has_event;
  if (!is_paused_ && !is_parsing_) schedule_event();
}

void FrameReader::on_pong() {
  spend_budget(kMessageCost);
  listener_.on_pong();
}

bool FrameReader::fits_inline_budget() const { return inline_budget_ > scanner_.payload_left(); }

void FrameReader::spend_budget(std::size_t bytes) {
  inline_budget_ =
      static_cast<std::uint16_t>(inline_budget_ - std::min<std::size_t>(inline_budget_, bytes));
}

void FrameReader::schedule_event() {
  schedule_step(parser_->event().kind == EventKind::end ? Work::close : Work::input);
}

void FrameReader::schedule_step(Work kind) {
  fits_inline_budget() ? step() : loop_.dispatch(kind, step_);
}

void FrameReader::step() {
  if (state_ == State::idle) return listener_.on_idle();
  if (state_ == State::readable) return read_socket();
  if (state_ == State::has_input) return parse_input();
  state_ = State::busy;
  const FrameParser::Event& event = parser_->event();
  if (event.kind == EventKind::end) {
    listener_.on_input_end(event.bytes, event.close_frame);
  } else if (event.kind == EventKind::ping) {
    listener_.send_now(event.bytes);
    parser_->resume();
  } else if (message_kind_ == FrameScanner::Kind::plain) {
    deliver(event.bytes, event.kind == EventKind::text);
  } else {
    deliver_compressed(event.bytes);
  }
}

void FrameReader::deliver(std::string_view message, bool is_text) {
  is_paused_ = !listener_.on_message(message, is_text);
  parser_->resume();
}

void FrameReader::deliver_compressed(std::string_view payload) {
  const auto fail = [this](std::uint16_t status, std::string_view reason) {
    listener_.on_input_end(reason, close_frame(status, reason));
  };
  const auto message = inflate_message(payload, limits_.inflated_bytes);
  if (!message && message.error() == InflateError::too_big) return fail(kTooBig, kTooLongInflated);
  if (!message) return fail(kBadPayload, "invalid compressed data");
  const bool is_text = message_kind_ == FrameScanner::Kind::compressed_text;
  if (is_text && !is_utf8(*message)) return fail(kBadPayload, kNotUtf8);
  deliver(*message, is_text);
}

}  // namespace gyre
