#include "server/http/connections.hpp"

#include <array>
#include <utility>

namespace gyre {
namespace {

class LingeringConnection final : public Connection, private Socket::Listener {
 public:
  LingeringConnection(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket)
      : Connection{owner, loop}, socket_{std::move(socket)} {
    socket_->set_listener(*this);
    socket_->finish_writing();
    socket_->read(discarded_);
    loop.schedule(deadline_, Connections::kLingerTimeout);
  }

  void shut_down() override {}

 private:
  void on_read(std::size_t size) override { size == 0 ? retire() : socket_->read(discarded_); }
  void on_writable() override {}

  std::array<char, 2048> discarded_;
  std::unique_ptr<Socket> socket_;
  Timer deadline_{Waker::to<&LingeringConnection::retire>(*this)};
};

}  // namespace

void Connection::retire() {
  if (!retired()) loop_.defer(end_);
}

void Connection::destroy() { owner_.destroy(*this); }

void Connections::adopt(std::unique_ptr<Connection> connection) {
  Local& local = locals_[connection->loop_.index()];
  connection->index_ = local.all.size();
  local.all.push_back(std::move(connection));
  if (local.stopping) local.all.back()->shut_down();
}

void Connections::linger(Loop& loop, std::unique_ptr<Socket> socket) {
  adopt(std::make_unique<LingeringConnection>(*this, loop, std::move(socket)));
}

void Connections::shut_down(Loop& loop, Task done) {
  Local& local = locals_[loop.index()];
  local.stopping = true;
  if (local.all.empty()) return done();
  local.on_empty = std::move(done);
  // NOLINTNEXTLINE(modernize-loop-convert): shutting one down may add another.
  for (std::size_t i = 0, count = local.all.size(); i < count; ++i) local.all[i]->shut_down();
}

void Connections::destroy(Connection& connection) {
  Local& local = locals_[connection.loop_.index()];
  const std::size_t index = connection.index_;
  local.all.back()->index_ = index;
  std::swap(local.all[index], local.all.back());
  local.all.pop_back();
  if (local.all.empty() && local.on_empty) std::exchange(local.on_empty, {})();
}

}  // namespace gyre
