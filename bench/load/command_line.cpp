#include "bench/load/command_line.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string_view>

#include <CLI/CLI.hpp>

#include "bench/load/crowd/crowds.hpp"
#include "bench/load/payloads.hpp"
#include "proto/json_reader.hpp"

namespace gyre::load {
namespace {

/// A scenario is only a set of defaults.
struct Scenario {
  std::string_view name;
  std::string_view summary;
  Load load;
  double quiet_rate = 0;
  double duration = 5;
  std::uint32_t pings = 0;
};

constexpr std::array<Scenario, 10> scenarios{{
    {"paced", "5,000 clients in one channel, 10 messages/s", {.clients = 5000, .rate = 10}},
    {"burst",
     "1,000 clients in one channel, 64 outstanding",
     {.clients = 1000, .publishers = 64, .outstanding = 64}},
    {"spikes",
     "1,000 clients in one channel, 64 messages at once, 4 times a second",
     {.clients = 1000, .publishers = 64, .rate = 256, .burst = 64}},
    {"unicast",
     "5,000 clients in a channel each, 10,000 messages/s",
     {.clients = 5000, .channels = 5000, .rate = 10'000}},
    {"multi",
     "200 clients, each in the same 100 channels, 500 messages/s",
     {.clients = 200, .channels = 100, .subscriptions = 100, .rate = 500}},
    {"rooms",
     "5,000 clients in 500 channels publish 2,000 messages/s themselves",
     {.clients = 5000, .channels = 500, .client_publish = true, .rate = 2000}},
    {"quiet",
     "a channel with one client beside 15,000 clients in another",
     {.clients = 15'000, .rate = 2},
     100},
    {"connect", "10,000 clients connect and subscribe", {.clients = 10'000, .channels = 100}, 0, 0},
    {"idle", "the same, and stay for 2 s", {.clients = 10'000, .channels = 100}, 0, 2},
    {.name = "pings",
     .summary = "15,000 idle clients answer the server's pings, for 2 intervals",
     .load = {.clients = 15'000, .channels = 100},
     .duration = 0,
     .pings = 2},
}};

constexpr const char* exit_statuses =
    "\nExit status: 0 if all was delivered, 1 if a check failed, 2 if it could not run.";

std::string list_scenarios() {
  std::string text = "Scenarios, which set defaults that any option overrides:\n";
  for (const Scenario& scenario : scenarios) {
    text.append("  ").append(scenario.name).append(10 - scenario.name.size(), ' ');
    text.append(scenario.summary).append("\n");
  }
  return text + "\n`gyre-bench crowd --help` lists loads that look for stalls.\n" + exit_statuses;
}

std::string list_crowds() {
  std::string text = "Crowds:\n";
  for (const Crowd& crowd : crowds) {
    text.append("  ").append(crowd.name).append(20 - crowd.name.size(), ' ');
    text.append(crowd.summary).append("\n");
  }
  return text +
         "\nUse a fresh server that nobody else needs: a crowd stops its process for a moment,\n"
         "and may revoke tokens. `./dev bench crowds` starts one with the right options.\n" +
         exit_statuses;
}

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw Failure{otherwise};
}

/// Declares the options, in groups.
class Options {
 public:
  Options(CLI::App& app, Plan& plan) : app_{app} {
    app.add_option("scenario", plan.scenario, "One of those below")->required();
    declare_load(plan);
    declare_target(plan.target);
    app.add_option("--claims", plan.target.claims,
                   "A JSON object to add to each token, in which {user} is its user");
    app.add_option("--dialect", plan.target.dialect, "The protocol (json)")
        ->check(CLI::IsMember({"json", "protobuf", "nats", "nchan"}));
    static const std::map<std::string, Transport> transports{{"websocket", Transport::websocket},
                                                             {"deflate", Transport::deflate},
                                                             {"sse", Transport::sse},
                                                             {"uni_sse", Transport::uni_sse},
                                                             {"plain_sse", Transport::plain_sse}};
    app.add_option_function<std::string>(
           "--transport",
           [&plan](const std::string& name) { plan.target.transport = transports.at(name); },
           "How clients connect; deflate is WebSocket with compression, and plain_sse is the "
           "plain form of uni_sse (websocket)")
        ->check(CLI::IsMember(transports));

    app.option_defaults()->group("Measuring");
    amount("--duration", plan.duration, 86'400, "Seconds to measure (5)");
    count("--pings", plan.pings, 0, 1000, "Measure this many of the server's ping intervals");
    amount("--ramp", plan.ramp, 86'400, "Seconds over which the clients connect, evenly (0)");
    amount("--warmup", plan.warmup, 86'400, "Seconds of load before that (1)");
    amount("--settle", plan.settle, 86'400, "Seconds after it until memory is read (0.2)");
    amount("--timeout", plan.timeout, 86'400, "Seconds to wait for a server that is behind (10)");
    app.add_option("--pid", plan.pids, "The server's processes, to measure CPU and memory")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::Range(1, 1 << 22).description(""));
    app.add_flag("--spin", plan.spin, "Never sleep, so that the server need not wake this program");
    app.add_flag("--json", plan.json, "Print the result as one line of JSON");
    app.add_flag_callback("--no-progress", [&plan] { plan.progress = false; }, "Print no progress");
  }

  Options(CLI::App& app, CrowdPlan& plan) : app_{app} {
    app.add_option("crowd", plan.crowd, "One of those below")->required();
    app.add_option("--scale", plan.scale,
                   "Multiplies the numbers of clients, channels and calls (1)")
        ->check(CLI::Range(1e-6, 100.0).description(""));
    count("--backend-port", plan.backend_port, 1, 65'535, "Where storm serves the connect proxy");
    count("--payload", plan.payload_bytes, Payloads::min_size, 1 << 20,
          "Bytes in a publication of stalled and overload (32768)");
    count("--publications", plan.publications, 1, 1'000'000, "What catch-up replays (2000)");
    count("--keys", plan.keys, 1, 1'000'000, "In the map of map-load and map-changes (10000)");
    app.add_option("--input", plan.input_file, "The file that request and message send")
        ->check(CLI::ExistingFile);
    declare_target(plan.target);

    app.option_defaults()->group("Measuring");
    count("--pid", plan.pid, 1, 1 << 22, "The server's process, which must be on one core");
    app.get_option("--pid")->required();
    count("--probe-rate", plan.probe_rate, 1, 10'000, "Commands and publications a second (500)");
    count("--probe-subscribers", plan.probe_subscribers, 1, 1000, "Clients that get those (1)");
    app.add_option("--probe-pipelined", plan.probe_pipelined, "Send without waiting (false)");
    amount("--settle", plan.settle, 86'400, "Seconds to go on measuring after the crowd (0.1)");
    amount("--timeout", plan.timeout, 86'400, "Seconds that any one step may take (60)");
  }

  bool given(const std::string& name) const { return app_.count(name) > 0; }

 private:
  void declare_load(Plan& plan) {
    Load& load = plan.load;
    app_.option_defaults()->group("Load");
    count("--clients", load.clients, 1, 1'000'000, "Connections that subscribe");
    count("--channels", load.channels, 1, 1'000'000, "Channels, over which clients are spread");
    count("--subscriptions", load.subscriptions, 1, 10'000, "Channels that each client is in");
    amount("--rate", load.rate, 1e7, "Open loop: messages a second, over all channels");
    count("--burst", load.burst, 1, 1'000'000, "Send them this many at once");
    count("--outstanding", load.outstanding, 1, 1'000'000, "Closed loop: messages under way");
    count("--payload", load.payload_bytes, Payloads::min_size, 1 << 20, "Bytes in each (128)");
    count("--publishers", load.publishers, 1, 1024, "Connections that publish (16 or 64; NATS 1)");
    count("--batch", load.batch, 0, 1000, "Publish through /api/batch, up to this many a call");
    app_.add_flag("--client-publish", load.client_publish,
                  "Subscribers publish: --publishers in each channel take turns");
    app_.add_flag("--patterns", load.patterns, "Subscribe to CHANNEL:* and publish to CHANNEL:a");
    amount("--quiet-rate", plan.quiet_rate, 1e5, "Messages a second to one more, lone client");
    app_.add_flag("--tls-resume", load.tls_resume, "Clients resume the first one's TLS session");
  }

  void declare_target(Target& target) {
    app_.option_defaults()->group("Server");
    app_.add_option("--host", target.clients.host, "Where clients connect (127.0.0.1)");
    count("--port", target.clients.port, 1, 65'535, "Its port (8000)");
    app_.add_option("--path", target.clients.path, "Its path (/connection/websocket)");
    app_.add_flag("--tls", target.clients.tls, "Clients use wss");
    app_.add_option("--api-host", target.api.host, "Where publishers connect (as clients do)");
    count("--api-port", target.api.port, 1, 65'535, "Its port");
    app_.add_option("--api-path", target.api.path, "Its path (/api)");
    app_.add_flag("--api-tls", target.api.tls, "An API with an address of its own uses https");
    app_.add_option("--ca-file", target.ca_file, "Certificates to trust (the system's)");
    app_.add_option("--api-key", target.api_key, "The server API's key")
        ->envname("GYRE_BENCH_API_KEY");
    app_.add_option("--token-secret", target.token_secret,
                    "Signs a token for each client; for NATS and Nchan, is the token")
        ->envname("GYRE_BENCH_TOKEN_SECRET");
    app_.add_option("--channel-prefix", target.channel_prefix, "Starts every name (bench)");
  }

  template <class Count>
  void count(const std::string& name, Count& value, std::int64_t min, std::int64_t max,
             const std::string& help) {
    app_.add_option(name, value, help)->check(CLI::Range(min, max).description(""));
  }

  void amount(const std::string& name, double& value, double max, const std::string& help) {
    const auto check = [max](const std::string& text) {
      const double number = std::strtod(text.c_str(), nullptr);
      if (number == 0 || (number >= 0.001 && number <= max)) return std::string{};
      return "must be 0, or from 0.001 to " + std::to_string(static_cast<std::int64_t>(max));
    };
    app_.add_option(name, value, help)->check(check);
  }

  CLI::App& app_;
};

void apply_scenario(Plan& plan, const Options& options) {
  const auto* scenario = std::ranges::find(scenarios, plan.scenario, &Scenario::name);
  require(scenario != scenarios.end(), "there is no scenario " + plan.scenario + "; see --help");
  const auto preset = [&](const char* name, auto& value, auto otherwise) {
    if (!options.given(name)) value = otherwise;
  };
  Load& load = plan.load;
  const Load& defaults = scenario->load;
  preset("--clients", load.clients, defaults.clients);
  preset("--publishers", load.publishers, plan.target.dialect == "nats" ? 1 : defaults.publishers);
  preset("--subscriptions", load.subscriptions,
         options.given("--channels") ? std::min(defaults.subscriptions, load.channels)
                                     : defaults.subscriptions);
  // As many as the scenario has, as far as the clients can fill them.
  const std::uint64_t places = std::uint64_t{load.clients} * load.subscriptions;
  const std::uint64_t channels =
      defaults.channels == defaults.clients
          ? places
          : std::clamp<std::uint64_t>(defaults.channels, load.subscriptions, places);
  require(places * load.publishers <= 500'000'000,
          "--clients times --subscriptions times --publishers must be at most 500,000,000");
  preset("--channels", load.channels, static_cast<std::uint32_t>(channels));
  preset("--client-publish", load.client_publish, defaults.client_publish);
  if (load.client_publish) {
    preset("--publishers", load.publishers,
           std::clamp(load.clients / load.channels, 1U, defaults.publishers));
  }
  if (!options.given("--outstanding")) {
    preset("--rate", load.rate, defaults.rate);
    preset("--burst", load.burst, defaults.burst);
  }
  if (!options.given("--rate")) preset("--outstanding", load.outstanding, defaults.outstanding);
  preset("--quiet-rate", plan.quiet_rate, scenario->quiet_rate);
  const bool publishes = load.publishes() || plan.quiet_rate > 0;
  preset("--duration", plan.duration, publishes ? Plan{}.duration : scenario->duration);
  require(!publishes || plan.duration > 0, "--duration must be above 0 to measure messages");
  preset("--pings", plan.pings, scenario->pings);
  require(!publishes || plan.pings == 0, "pings can be measured only while nothing is published");
  // Gyre and Centrifugo ping every 25 s by default.
  if (plan.pings > 0) preset("--timeout", plan.timeout, 60.0);
}

void complete(Target& target, bool client_publish = false) {
  const bool nats = target.dialect == "nats";
  const bool nchan = target.dialect == "nchan";
  Address& clients = target.clients;
  Address& api = target.api;
  if (clients.path.empty() && target.transport == Transport::sse) clients.path = "/connection/sse";
  if (clients.path.empty() && is_one_way(target.transport)) clients.path = uni_sse_path;
  if (clients.path.empty() && nchan && client_publish) clients.path = "/pubsub";
  if (clients.path.empty()) clients.path = nats ? "/" : nchan ? "/sub" : "/connection/websocket";
  if (api.path.empty()) api.path = nchan ? "/pub" : "/api";
  if (api.host.empty() && api.port == 0) api.tls = api.tls || clients.tls;
  if (api.host.empty()) api.host = clients.host;
  if (api.port == 0) api.port = clients.port;
}

bool is_object_with_members(std::string_view text) {
  proto::JsonReader json{text};
  json.enter_object();
  std::size_t members = 0;
  for (std::string_view value; json.next_key(); ++members) json.read_raw(value);
  return json.finish() && members > 0;
}

void validate(const Plan& plan) {
  const Load& load = plan.load;
  const Target& target = plan.target;
  require(load.rate == 0 || load.outstanding == 0, "give --rate or --outstanding, not both");
  require(load.burst == 1 || load.rate > 0, "--burst needs --rate");
  require(load.subscriptions <= load.channels, "--subscriptions must be at most --channels");
  require(load.channels <= load.clients * load.subscriptions,
          "--channels must be at most --clients times --subscriptions, or some would be empty");
  require(!load.tls_resume || target.clients.tls, "--tls-resume needs --tls");
  const bool json = target.dialect == "json";
  const bool centrifugo = json || target.dialect == "protobuf";
  require(load.batch == 0 || centrifugo, "--batch is only for the dialects json and protobuf");
  require(!load.patterns || centrifugo, "--patterns is only for the dialects json and protobuf");
  if (!target.claims.empty()) {
    require(centrifugo && !target.token_secret.empty(),
            "--claims needs --token-secret, and the dialect json or protobuf");
    require(is_object_with_members(target.claims), "--claims must be a JSON object with a claim");
  }
  require(target.transport != Transport::deflate || centrifugo,
          "--transport deflate is only for the dialects json and protobuf");
  const bool sse = is_sse(target.transport);
  require(!sse || json, "a --transport over SSE is only for the dialect json");
  require(!sse || plan.pings == 0, "a --transport over SSE cannot answer pings");
  if (!load.client_publish) return;
  require(load.subscriptions == 1 && load.batch == 0 && !sse,
          "--client-publish does not go with --subscriptions, --batch or a --transport over SSE");
  require(load.publishers <= load.clients / load.channels,
          "with --client-publish, --publishers must be at most the clients in one channel");
}

void validate(const Target& target) {
  // These go into requests as they are.
  const auto printable = [](std::string_view text, std::string_view except) {
    return std::ranges::all_of(text, [&](char letter) {
      return letter >= ' ' && letter <= '~' && except.find(letter) == std::string_view::npos;
    });
  };
  require(printable(target.channel_prefix, " \"\\,?%*>"),
          "--channel-prefix must be ASCII without spaces or any of \" \\ , ? % * >");
  require(printable(target.api_key, ""), "--api-key must be printable ASCII");
  for (const Address* address : {&target.clients, &target.api}) {
    require(printable(address->host, " /"), "--host and --api-host take a name or an IP address");
    require(address->path.starts_with('/') && printable(address->path, " "),
            "--path and --api-path must start with / and have no spaces");
  }
}

/// Returns false if it has printed the help instead.
bool parse(CLI::App& app, int argc, const char* const* argv) {
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::Success&) {
    std::cout << app.help();
    return false;
  } catch (const CLI::ParseError& error) {
    throw Failure{std::string{error.what()} + "; see --help"};
  }
}

}  // namespace

std::optional<Plan> parse_command_line(int argc, const char* const* argv) {
  CLI::App app{"Puts a real-time server under load, checks each delivery and measures the cost.",
               "gyre-bench"};
  app.footer(list_scenarios());
  app.option_defaults()->take_last();
  Plan plan;
  const Options options{app, plan};
  app.get_option("--pid")->take_all();
  if (!parse(app, argc, argv)) return std::nullopt;
  apply_scenario(plan, options);
  complete(plan.target, plan.load.client_publish);
  validate(plan);
  validate(plan.target);
  std::ranges::sort(plan.pids);
  plan.pids.erase(std::unique(plan.pids.begin(), plan.pids.end()), plan.pids.end());
  return plan;
}

std::optional<CrowdPlan> parse_crowd_command_line(int argc, const char* const* argv) {
  CLI::App app{"Measures how long a crowd keeps other clients waiting, and prints that as JSON.",
               "gyre-bench crowd"};
  app.footer(list_crowds());
  app.option_defaults()->take_last();
  CrowdPlan plan;
  const Options options{app, plan};
  if (!parse(app, argc, argv)) return std::nullopt;
  complete(plan.target);
  validate(plan.target);
  require(!plan.target.token_secret.empty(), "a crowd needs --token-secret");
  return plan;
}

}  // namespace gyre::load
