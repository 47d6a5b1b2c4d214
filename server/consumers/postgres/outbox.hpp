#pragma once

#include <memory>

#include "server/consumers/consumer.hpp"
#include "server/consumers/source.hpp"

namespace gyre::consumers::postgres {

/// The source that reads a table in PostgreSQL, to which an application adds rows in its own
/// transactions. Throws if its TLS settings cannot be given to libpq.
std::unique_ptr<Source> make_outbox(Consumer& consumer);

}  // namespace gyre::consumers::postgres
