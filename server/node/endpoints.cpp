#include "server/node/endpoints.hpp"

#include <utility>

#include "server/admin/routes.hpp"
#include "server/api/routes.hpp"
#include "server/transport/routes.hpp"

namespace gyre {

Endpoints::Endpoints(const config::Config& config, LoopGroup& loops, NodeCore& core)
    : config_{config},
      core_{core},
      connections_{loops.size()},
      admission_{core.settings, core.clients, connections_.budget(), loops.clock()} {}

void Endpoints::add_routes(std::string node_name) {
  const TransportContext transports{config_,      config_.client, core_.client_context,
                                    connections_, admission_,     core_.peers};
  add_websocket_routes(external_, transports);
  add_stream_routes(external_, transports);
  add_init_route(external_, transports);

  ApiContext api = core_.api_context(std::move(node_name));
  api.stopping = &stopping_;
  add_api_routes(config_.http_api.external ? external_ : internal(), api, config_.http_api,
                 connections_);
  add_admin_routes(config_.admin.external ? external_ : internal(), api, *core_.latest.api_settings,
                   core_.hub, connections_);
}

}  // namespace gyre
