#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/load/crowd/json_client.hpp"
#include "bench/load/payloads.hpp"
#include "proto/json_reader.hpp"

namespace gyre::load {

/// A map whose keys are the numbers below `keys`. Each value is a payload that says which key it
/// belongs to, and how many times that key had been written before.
struct NumberedMap {
  /// The value of write number `write`, from 0, of this key.
  std::string value(std::size_t key, std::uint64_t write) const;

  std::string channel;
  std::size_t keys = 0;
  Payloads payloads{Payloads::min_size, 1};
};

/// One client's copy of a NumberedMap, which it loads with the requests that the JavaScript SDK
/// sends. The poll throws CheckFailure if a value is damaged, or a pushed change is not the next
/// one of its key.
///
/// Ownership: borrows the client, whose `on_message` it takes, and the map.
class MapMirror {
 public:
  MapMirror(JsonClient& client, const NumberedMap& map);
  MapMirror(const MapMirror&) = delete;
  MapMirror& operator=(const MapMirror&) = delete;

  void start_load();
  /// Throws CheckFailure unless it has the last of this many writes of each key.
  void expect(const std::vector<std::uint32_t>& writes) const;

  std::function<void()> on_live;
  std::function<void(std::size_t key, std::uint64_t write)> on_change;

 private:
  struct Entry {
    std::size_t key = 0;
    std::uint32_t write = 0;
  };

  bool receive(std::string_view message);
  void read_result(proto::JsonReader& json, std::string_view message);
  void read_push(proto::JsonReader& json, std::string_view message);
  Entry read_entry(proto::JsonReader& json, std::string_view message) const;
  void request(std::string_view fields);

  JsonClient& client_;
  const NumberedMap& map_;
  std::vector<std::uint32_t> writes_;  // By key. Zero for a key that it does not have.
};

}  // namespace gyre::load
