#include "config/schema/options.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <type_traits>

namespace gyre::config {

Options NamedList::options() const {
  Options all;
  std::size_t index = 0;
  for (const std::string& name : names()) {
    std::ranges::move(item(index++, item_key(key, name) + '.'), std::back_inserter(all));
  }
  return all;
}

const Option* find_option(const Options& options, std::string_view key) {
  const auto found = std::ranges::find(options, key, &Option::key);
  return found == options.end() ? nullptr : &*found;
}

bool has_section(const Options& options, const std::string& section) {
  const std::string prefix = section + '.';
  return std::ranges::any_of(options, [&](const Option& o) { return o.key.starts_with(prefix); });
}

void copy_value(const Option& from, const Option& to) {
  std::visit(
      [&]<class Member>(const Member& target) {
        const Member& source = std::get<Member>(from.member);
        if constexpr (std::is_same_v<Member, Choice>) {
          target.set(source.get());
        } else if constexpr (std::is_same_v<Member, ListOfMaps>) {
          target.reset(source.size());
          for (std::size_t index = 0; index < source.size(); ++index) {
            const Options fields = source.item(index, "");
            const Options targets = target.item(index, "");
            for (std::size_t i = 0; i < fields.size(); ++i) copy_value(fields[i], targets[i]);
          }
        } else {
          *target = *source;
        }
      },
      to.member);
}

std::string item_key(std::string_view list, std::string_view name) {
  return std::string{list}.append("[").append(name).append("]");
}

std::string variable_of(std::string_view key) {
  std::string name;
  for (const unsigned char c : key) {
    if (c != ']') name += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
  }
  return name;
}

}  // namespace gyre::config
