#pragma once

#include <memory>

#include "server/runtime/reactor.hpp"

namespace boost::asio {
class io_context;
}

namespace gyre {

class Loop;
class SocketPoller;

/// A reactor over an Asio io_context that only one thread runs.
std::unique_ptr<Reactor> make_asio_reactor();

// For these two, the loop's reactor must have come from make_asio_reactor().
boost::asio::io_context& io_context_of(const Loop& loop);
SocketPoller& socket_poller_of(const Loop& loop);

}  // namespace gyre
