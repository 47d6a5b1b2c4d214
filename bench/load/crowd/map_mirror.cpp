#include "bench/load/crowd/map_mirror.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace gyre::load {

std::string NumberedMap::value(std::size_t key, std::uint64_t write) const {
  std::string text;
  payloads.append(text, write * keys + key);
  return text;
}

MapMirror::MapMirror(JsonClient& client, const NumberedMap& map)
    : client_{client}, map_{map}, writes_(map.keys) {
  client_.on_message = [this](std::string_view message) { return receive(message); };
}

void MapMirror::start_load() { request(R"("phase":2)"); }

void MapMirror::request(std::string_view fields) {
  client_.command(
      fmt::format(R"("subscribe":{{"channel":"{}","type":1,"flag":1,{}}})", map_.channel, fields));
}

void MapMirror::expect(const std::vector<std::uint32_t>& writes) const {
  const auto [own, expected] = std::ranges::mismatch(writes_, writes);
  if (own == writes_.end()) return;
  throw CheckFailure{fmt::format("a client's copy of the map has {} of the {} writes of key {}",
                                 *own, *expected, own - writes_.begin())};
}

bool MapMirror::receive(std::string_view message) {
  proto::JsonReader json{message};
  json.enter_object();
  bool is_known = false;
  while (json.next_key()) {
    if (json.key_is("subscribe")) {
      read_result(json, message);
      is_known = true;
    } else if (json.key_is("push") && message.find(R"("pub":)") != message.npos) {
      read_push(json, message);
      is_known = true;
    } else {
      json.skip();
    }
  }
  if (!json.finish()) throw CheckFailure{"a message is not JSON: " + quote(message)};
  return is_known;
}

void MapMirror::read_result(proto::JsonReader& json, std::string_view message) {
  int phase = 0;
  std::uint64_t offset = 0;
  std::string_view epoch = R"("")";
  std::string_view cursor;
  json.enter_object();
  while (json.next_key()) {
    if (json.key_is("state") || json.key_is("publications")) {
      json.enter_array();
      while (json.next_element()) {
        const Entry entry = read_entry(json, message);
        writes_[entry.key] = std::max(writes_[entry.key], entry.write + 1);
      }
    } else if (json.key_is("phase")) {
      json.read(phase);
    } else if (json.key_is("offset")) {
      json.read(offset);
    } else if (json.key_is("epoch")) {
      json.read_raw(epoch);
    } else if (json.key_is("cursor")) {
      json.read_raw(cursor);
    } else {
      json.skip();
    }
  }

  if (phase == 0) return on_live();
  const std::string position = fmt::format(R"("epoch":{},"offset":{})", epoch, offset);
  request(cursor.empty() ? R"("phase":1,)" + position
                         : fmt::format(R"("phase":2,"cursor":{},{})", cursor, position));
}

void MapMirror::read_push(proto::JsonReader& json, std::string_view message) {
  json.enter_object();
  while (json.next_key()) {
    if (!json.key_is("pub")) {
      json.skip();
      continue;
    }
    const Entry entry = read_entry(json, message);
    if (entry.write != writes_[entry.key]++) {
      throw CheckFailure{"a change was lost or repeated at " + quote(message)};
    }
    on_change(entry.key, entry.write);
  }
}

MapMirror::Entry MapMirror::read_entry(proto::JsonReader& json, std::string_view message) const {
  const std::size_t start = json.offset();
  std::string_view key;
  std::string_view data;
  json.enter_object();
  while (json.next_key()) {
    if (json.key_is("key")) {
      json.read_raw(key);
    } else if (json.key_is("data")) {
      json.read_raw(data);
    } else {
      json.skip();
    }
  }

  std::uint64_t number = 0;
  if (map_.payloads.find(data, number) != Payloads::Found::intact || key.size() < 3 ||
      leading_number(key.substr(1)) != number % map_.keys) {
    throw CheckFailure{"an entry is damaged at " + quote(message.substr(start))};
  }
  return {number % map_.keys, static_cast<std::uint32_t>(number / map_.keys)};
}

}  // namespace gyre::load
