#include "server/poll/answer_reader.hpp"

#include "server/poll/messages.hpp"

namespace gyre {

std::optional<PolledItem> AnswerReader::step() {
  if (place_ == Place::items) return read_item();
  place_ == Place::top ? read_top_member() : read_result_member();
  return std::nullopt;
}

std::optional<std::string> AnswerReader::problem() const {
  if (!json_.ok()) return "the answer is malformed: " + json_.error().describe();
  if (has_error_) return "the backend answered with an error";
  if (epoch_.size() > kMaxPollEpochBytes || !is_utf8(epoch_))
    return "the answer's epoch is not UTF-8 of at most 1,024 bytes";
  return std::nullopt;
}

void AnswerReader::read_top_member() {
  if (!json_.next_key()) {
    json_.finish();
    place_ = Place::end;
  } else if (json_.skip_null()) {
    return;
  } else if (json_.key_is("result")) {
    has_result_ = json_.enter_object();
    place_ = Place::result;
  } else {
    has_error_ |= json_.key_is("error");
    json_.skip();
  }
}

void AnswerReader::read_result_member() {
  if (!json_.next_key()) {
    place_ = Place::top;
  } else if (json_.skip_null()) {
    return;
  } else if (json_.key_is("items")) {
    json_.enter_array();
    place_ = Place::items;
  } else if (json_.key_is("epoch")) {
    json_.read(epoch_);
  } else {
    json_.skip();
  }
}

std::optional<PolledItem> AnswerReader::read_item() {
  if (!json_.next_element()) {
    place_ = Place::result;
    return std::nullopt;
  }
  if (json_.skip_null()) return std::nullopt;

  PolledItem item;
  json_.enter_object();
  while (json_.next_key()) {
    if (json_.key_is("data")) {
      json_.read_raw(item.data);  // Null is a payload here.
    } else if (json_.skip_null()) {
      continue;
    } else if (json_.key_is("prev_data")) {
      json_.read_raw(item.prev_data);
    } else if (json_.key_is("key")) {
      json_.read(item.key);
    } else if (json_.key_is("version")) {
      json_.read(item.version);
    } else if (json_.key_is("removed")) {
      json_.read(item.removed);
    } else {
      json_.skip();
    }
  }
  if (!json_.ok()) return std::nullopt;
  return item;
}

}  // namespace gyre
