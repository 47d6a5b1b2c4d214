#pragma once

#include <memory>

#include "server/runtime/reactor.hpp"

namespace boost::asio {
class io_context;
}

namespace gyre {

class Loop;

/// An io_context that one thread runs.
std::unique_ptr<Reactor> make_asio_reactor();

/// Of a loop whose reactor came from make_asio_reactor().
boost::asio::io_context& io_context_of(const Loop& loop);

}  // namespace gyre
