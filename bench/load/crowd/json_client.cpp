#include "bench/load/crowd/json_client.hpp"

#include <utility>

#include <fmt/core.h>

#include "server/auth/jwt.hpp"

namespace gyre::load {
namespace {

/// Every command() has this id, which is above those of any handshake.
constexpr std::string_view command_opening = R"({"id":9999,)";

ClientHandshake handshake_of(const ServerAccess& server, std::string_view connect,
                             std::span<const std::string> channels) {
  ClientHandshake handshake{.path = server.clients.address.path,
                            .confirmations = 1 + channels.size()};
  std::string commands = fmt::format(R"({{"id":1,"connect":{}}})", connect);
  for (std::size_t id = 2; const std::string& channel : channels) {
    commands += fmt::format("\n{{\"id\":{},\"subscribe\":{{\"channel\":\"{}\"}}}}", id++, channel);
  }
  append_client_frame(handshake.commands, Opcode::text, commands);
  return handshake;
}

}  // namespace

JsonClient::JsonClient(Poller& poller, const ServerAccess& server, std::string_view connect,
                       std::span<const std::string> channels)
    : JsonClient{poller, server, handshake_of(server, connect, channels)} {}

JsonClient::JsonClient(Poller& poller, const ServerAccess& server, ClientHandshake handshake)
    : Client{poller, server.clients, *server.protocol, std::move(handshake)} {
  join();
}

void JsonClient::command(std::string_view member) {
  std::string frame;
  append_client_frame(frame, Opcode::text, fmt::format("{}{}}}", command_opening, member));
  send(frame);
}

bool JsonClient::is_reply(std::string_view message) {
  return message.starts_with(command_opening) &&
         !message.substr(command_opening.size()).starts_with(R"("error")");
}

void JsonClient::on_upgraded() {
  if (on_open) on_open();
}

void JsonClient::on_joined() {
  if (on_connected) on_connected();
}

void JsonClient::on_lost(const std::string& reason) {
  if (on_closed) return on_closed(reason);
  if (has_joined()) throw CheckFailure{"a client was cut off: " + reason};
  throw Failure{"a client could not connect: " + reason};
}

std::string connect_as(std::string_view user, const Target& target) {
  const std::string claims = fmt::format(R"({{"sub":"{0}","jti":"{0}"}})", user);
  return fmt::format(R"({{"token":"{}"}})", sign_token(claims, target.token_secret));
}

}  // namespace gyre::load
