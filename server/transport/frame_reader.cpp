#include "server/transport/frame_reader.hpp"

#include <algorithm>
#include <utility>

#include "server/runtime/loop.hpp"
#include "server/transport/deflate.hpp"
#include "server/transport/frames.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

using EventKind = FrameParser::Event::Kind;

// What a message or a pong takes of the allowance, besides its own bytes.
constexpr std::size_t kOverheadBytes = 1024;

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
  if (state_ == State::wants_input) return read_socket();
  if (state_ != State::has_event) return;
  // Never at once, since the caller is the one who would get the event.
  is_prompt() ? loop_.defer(step_) : loop_.enqueue(Work::input, step_);
}

std::span<char> FrameReader::room() { return parser_ ? parser_->room() : first_bytes_; }

void FrameReader::read_socket() {
  state_ = State::busy;
  socket_.read(room());
}

void FrameReader::on_read(std::size_t size) {
  Work kind = Work::input;
  if (!parser_) {
    // The frame's first byte tells whether it has to wait, so that it waits without a parser.
    const Opcode opcode = opcode_of({first_bytes_.data(), size});
    const bool is_compressed = (static_cast<unsigned char>(first_bytes_[0]) & kCompressedBit) != 0;
    if (was_socket_empty_) allowance_ = kPromptBytes;
    if (is_compressed || opcode == Opcode::ping || opcode == Opcode::close) allowance_ = 0;
    if (opcode == Opcode::close) kind = Work::close;
  }
  take_input(size);
  pace_step(kind);
}

void FrameReader::take_input(std::size_t size) {
  was_socket_empty_ = size < room().size();
  scanner_.scan(room().first(size));
  spend(size);
  input_size_ = size;
  state_ = State::has_input;
}

// A long message that has got its turn is read and passed on in that one step, if it has arrived.
// So a crowd's long messages wait in the kernel, and only those of slow senders take memory here.
void FrameReader::feed() {
  const bool has_turn = !is_prompt();
  if (!parser_) {
    static_assert(sizeof first_bytes_ <= FrameParser::kFirstRoom);
    parser_ = FrameParser::borrow(loop_, *this, limits_.bytes);
    std::copy_n(first_bytes_.begin(), input_size_, parser_->room().begin());
  }
  is_feeding_ = true;
  for (std::size_t total = 0; state_ == State::has_input;) {
    state_ = State::busy;
    total += input_size_;
    parser_->fed(input_size_);
    if (!has_turn || state_ != State::wants_input || !parser_ || total >= kMaxStepBytes) break;
    if (const std::size_t size = socket_.read_now(room())) take_input(size);
  }
  is_feeding_ = false;

  if (state_ == State::wants_input) return await_input();
  if (state_ == State::has_event) has_turn ? step() : pace_event();
}

void FrameReader::await_input() {
  if (parser_) parser_->charge(unfinished_input_);
  if (!is_paused_) read_socket();
}

// The parser goes on during a pause, so that it can be given back if nothing more has come.
void FrameReader::on_hungry() {
  if (scanner_.between_messages()) FrameParser::give_back(std::move(parser_));
  state_ = State::wants_input;
  if (!is_feeding_) await_input();
}

void FrameReader::on_event() {
  const FrameParser::Event& event = parser_->event();
  const bool is_message = event.kind == EventKind::text || event.kind == EventKind::binary;
  message_kind_ = is_message ? scanner_.take_message() : FrameScanner::Kind::plain;
  spend(is_message && message_kind_ == FrameScanner::Kind::plain ? kOverheadBytes : allowance_);
  state_ = State::has_event;
  if (!is_paused_ && !is_feeding_) pace_event();
}

void FrameReader::on_pong() {
  spend(kOverheadBytes);
  listener_.on_pong();
}

bool FrameReader::is_prompt() const { return allowance_ > scanner_.payload_left(); }

void FrameReader::spend(std::size_t bytes) {
  allowance_ = static_cast<std::uint16_t>(allowance_ - std::min<std::size_t>(allowance_, bytes));
}

void FrameReader::pace_event() {
  pace_step(parser_->event().kind == EventKind::end ? Work::close : Work::input);
}

void FrameReader::pace_step(Work kind) { is_prompt() ? step() : loop_.dispatch(kind, step_); }

void FrameReader::step() {
  if (state_ == State::has_input) return feed();
  state_ = State::busy;
  const FrameParser::Event& event = parser_->event();
  if (event.kind == EventKind::end) {
    listener_.on_input_end(event.bytes, event.close_frame);
  } else if (event.kind == EventKind::ping) {
    listener_.on_reply(event.bytes);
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
