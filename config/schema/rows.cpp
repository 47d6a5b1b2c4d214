#include "config/schema/rows.hpp"

namespace gyre::config {

Rows Rows::under(std::string_view section) const {
  Rows rows = *this;
  rows.shared_.key.append(section).append(".");
  return rows;
}

Rows Rows::reloading() const {
  Rows rows = *this;
  rows.shared_.reloads = true;
  return rows;
}

Rows Rows::protective() const {
  Rows rows = *this;
  rows.shared_.protective = true;
  return rows;
}

Row Rows::add(std::string_view name, Option::Member member, std::string_view meaning,
              Range range) const {
  Option& option = table_->emplace_back(shared_);
  option.key += name;
  option.member = std::move(member);
  option.meaning = meaning;
  option.range = range;
  return Row{option};
}

}  // namespace gyre::config
