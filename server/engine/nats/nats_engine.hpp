#pragma once

#include <memory>
#include <string>

#include "config/sections/nats.hpp"
#include "server/engine/remote.hpp"

namespace gyre {

class LoopGroup;

/// Offers a broker, which keeps no history, and a control channel. Borrows `config` and `loops`,
/// which must run on Asio.
std::unique_ptr<RemoteEngine> make_nats_engine(const config::Nats& config, LoopGroup& loops,
                                               const std::string& node_id);

}  // namespace gyre
