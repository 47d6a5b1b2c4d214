#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace gyre {

/// A queue in which a value replaces the earlier one with its key, and goes to the back. Each
/// operation takes constant time.
///
/// Threads: one at a time.
template <class T>
class NewestByKey {
 public:
  /// Returns whether it has replaced a value. `bytes` is what the value counts for in bytes().
  bool push(std::string_view key, T value, std::size_t bytes) {
    bytes_ += bytes;
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) {
      const auto added = items_.insert(items_.end(), {std::string{key}, std::move(value), bytes});
      by_key_.emplace(added->key, added);
      return false;
    }
    Item& item = *found->second;
    bytes_ -= std::exchange(item.bytes, bytes);
    item.value = std::move(value);
    items_.splice(items_.end(), items_, found->second);
    return true;
  }

  /// Requires that it is not empty.
  T pop() {
    Item& oldest = items_.front();
    T value = std::move(oldest.value);
    bytes_ -= oldest.bytes;
    by_key_.erase(oldest.key);
    items_.pop_front();
    return value;
  }

  bool empty() const { return items_.empty(); }
  std::size_t size() const { return items_.size(); }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Item {
    std::string key;
    T value;
    std::size_t bytes;
  };

  std::list<Item> items_;
  std::unordered_map<std::string_view, typename std::list<Item>::iterator> by_key_;
  std::size_t bytes_ = 0;
};

}  // namespace gyre
