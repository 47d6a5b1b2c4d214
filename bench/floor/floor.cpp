#include "bench/floor/floor.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace gyre::floor {
namespace {

using namespace std::string_view_literals;

/// Before a flush of this many sends it looks for more publications: its publishers have had their
/// answers, and what they send next can share the sends. Only a look that finds nothing is waste.
constexpr std::size_t large_flush = 64;
constexpr int max_repolls = 64;
constexpr int max_empty_repolls = 8;

/// A connection with more than this waiting, in either direction, is dropped.
constexpr std::size_t max_backlog_bytes = 64 << 20;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::system_category(), call};
  return result;
}

load::Opcode opcode_of(Encoding encoding) {
  return encoding == Encoding::json ? load::Opcode::text : load::Opcode::binary;
}

/// How much of `bytes` is done with. After an error that is all, and the next read ends it.
std::size_t send_some(int socket, std::string_view bytes) {
  const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent >= 0) return static_cast<std::size_t>(sent);
  return errno == EAGAIN ? 0 : bytes.size();
}

}  // namespace

Floor::Floor(std::uint16_t port)
    : listener_{checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket")},
      epoll_{checked(epoll_create1(0), "epoll_create1")} {
  const int on = 1;
  setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Its connections inherit it.
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  checked(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(listen(listener_, SOMAXCONN), "listen");
  checked(getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  port_ = ntohs(address.sin_port);
  watch(EPOLL_CTL_ADD, listener_, EPOLLIN);
}

void Floor::serve(std::chrono::milliseconds ping_interval) {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point next_ping = Clock::now() + ping_interval;;) {
    if (ping_interval.count() == 0) {
      poll(-1);
    } else if (const Clock::time_point now = Clock::now(); now < next_ping) {
      poll(static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(next_ping - now).count()));
    } else {
      ping_all();
      next_ping = Clock::now() + ping_interval;
    }
    for (int i = 0, empty = 0; pending_sends_ >= large_flush && i < max_repolls; ++i) {
      if (!poll(0) && ++empty == max_empty_repolls) break;
    }
    flush();
  }
}

bool Floor::poll(int timeout_ms) {
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(epoll_, events.data(), events.size(), timeout_ms);
  for (int i = 0; i < count; ++i) {
    const int socket = events[i].data.fd;
    if (socket == listener_) {
      accept_all();
      continue;
    }
    if (events[i].events & EPOLLOUT) send_output(socket);
    if (events[i].events & ~EPOLLOUT) receive(socket);
  }
  return count > 0;
}

void Floor::accept_all() {
  for (;;) {
    const int socket = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK);
    if (socket < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return;
    const auto index = static_cast<std::size_t>(checked(socket, "accept"));
    if (index >= connections_.size()) connections_.resize(index + 1);
    watch(EPOLL_CTL_ADD, socket, EPOLLIN);
  }
}

void Floor::drop(int socket) {
  for (const auto& [audience, position] : connections_[socket].subscriptions) {
    const int moved = audience->sockets[position] = audience->sockets.back();
    audience->sockets.pop_back();
    auto& theirs = connections_[moved].subscriptions;
    std::ranges::find(theirs, audience, &Subscription::audience)->position = position;
  }
  connections_[socket] = {};
  close(socket);
}

void Floor::watch(int operation, int socket, std::uint32_t events) const {
  epoll_event event{.events = events, .data = {.fd = socket}};
  checked(epoll_ctl(epoll_, operation, socket, &event), "epoll_ctl");
}

void Floor::receive(int socket) {
  const ssize_t size = recv(socket, received_.data(), received_.size(), 0);
  if (size < 0 && errno == EAGAIN) return;
  Connection& connection = connections_[socket];
  if (size <= 0 || connection.input.size() > max_backlog_bytes) return drop(socket);

  std::string_view input{received_.data(), static_cast<std::size_t>(size)};
  if (!connection.input.empty()) input = connection.input.append(input);
  outgoing_.clear();
  read_requests(connection, input);
  if (connection.upgraded) read_frames(socket, input);
  connection.input = input;
  if (!outgoing_.empty()) send(socket, outgoing_);
}

void Floor::read_requests(Connection& connection, std::string_view& input) {
  while (!connection.upgraded) {
    std::optional<load::HttpMessage> request = load::take_http(input);
    if (!request) return;
    if (request->head.starts_with("GET ")) {
      connection.encoding = append_upgrade(outgoing_, *request);
      connection.upgraded = true;
      return;
    }
    const bool batch = request->head.starts_with("POST /api/batch");
    std::size_t count = 0;
    for (; const auto publication = take_publication(request->body, batch); ++count) {
      publish(*publication);
    }
    append_api_response(outgoing_, batch, count);
  }
}

void Floor::read_frames(int socket, std::string_view& input) {
  const Encoding encoding = connections_[socket].encoding;
  replies_.clear();
  while (const std::optional<load::Frame> frame = load::take_frame(input)) {
    if (frame->opcode != opcode_of(encoding)) continue;
    commands_.clear();
    load::append_masked(commands_, frame->payload, frame->mask);
    for (std::string_view rest = commands_; !rest.empty();) {
      const Command command = take_command(encoding, rest);
      if (!command.data.empty()) {
        publish({command.channel, command.data});
        if (!std::exchange(connections_[socket].awaits_flush, true)) gathering_.push_back(socket);
      } else if (!command.channel.empty()) {
        subscribe(socket, command.channel);
      }
      if (command.id != 0) append_reply(replies_, encoding, command);
    }
  }
  if (!replies_.empty()) load::append_server_frame(outgoing_, opcode_of(encoding), replies_);
}

void Floor::subscribe(int socket, std::string_view channel) {
  Connection& connection = connections_[socket];
  Audience& audience = channels_[std::string{channel}][static_cast<int>(connection.encoding)];
  auto& own = connection.subscriptions;
  if (std::ranges::find(own, &audience, &Subscription::audience) != own.end()) return;
  audience.encoding = connection.encoding;
  own.push_back({&audience, audience.sockets.size()});
  audience.sockets.push_back(socket);
}

void Floor::publish(const Publication& publication) {
  const auto channel = channels_.find(publication.channel);
  if (channel == channels_.end()) return;
  for (Audience& audience : channel->second) {
    if (audience.sockets.empty()) continue;
    if (audience.pushes.empty()) {
      pending_.push_back(&audience);
      pending_sends_ += audience.sockets.size();
    }
    append_push(audience.pushes, audience.encoding, publication);
  }
}

void Floor::ping_all() {
  for (int socket = 0; std::cmp_less(socket, connections_.size()); ++socket) {
    const Connection& connection = connections_[socket];
    if (!connection.upgraded) continue;
    // Each is a whole frame with an empty reply.
    send(socket, connection.encoding == Encoding::json ? "\x81\x02{}"sv : "\x82\x01\0"sv);
  }
}

void Floor::flush() {
  for (Audience* audience : pending_) {
    outgoing_.clear();
    load::append_server_frame(outgoing_, opcode_of(audience->encoding), audience->pushes);
    audience->pushes.clear();
    for (const int socket : audience->sockets) {
      Connection& connection = connections_[socket];
      if (pending_.size() == 1 || connection.subscriptions.size() == 1 || connection.awaits_room) {
        send(socket, outgoing_);
        continue;
      }
      if (connection.output.empty()) gathering_.push_back(socket);
      connection.output += outgoing_;
    }
  }
  for (const int socket : gathering_) send_output(socket);
  gathering_.clear();
  pending_.clear();
  pending_sends_ = 0;
}

void Floor::send(int socket, std::string_view bytes) {
  Connection& connection = connections_[socket];
  if (!connection.awaits_room && !connection.awaits_flush) {
    bytes.remove_prefix(send_some(socket, bytes));
    if (bytes.empty()) return;
    connection.awaits_room = true;
    watch(EPOLL_CTL_MOD, socket, EPOLLIN | EPOLLOUT);
  }
  if (connection.output.size() > max_backlog_bytes) {
    shutdown(socket, SHUT_RDWR);  // The next poll drops it.
  } else {
    connection.output += bytes;
  }
}

void Floor::send_output(int socket) {
  Connection& connection = connections_[socket];
  connection.awaits_flush = false;
  connection.output.erase(0, send_some(socket, connection.output));
  const bool full = !connection.output.empty();
  if (full == connection.awaits_room) return;
  connection.awaits_room = full;
  watch(EPOLL_CTL_MOD, socket, full ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

}  // namespace gyre::floor
