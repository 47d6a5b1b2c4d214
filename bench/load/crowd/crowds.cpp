#include "bench/load/crowd/crowds.hpp"

#include <algorithm>

#include "bench/load/crowd/crowd_run.hpp"
#include "server/runtime/process.hpp"

namespace gyre::load {

const std::array<Crowd, 28> crowds{{
    {"leave", "half of a room of 10,000 with join and leave drops", leave_room},
    {"join", "that room joins", join_room},
    {"handshakes", "5,000 TLS handshakes", tls_handshakes},
    {"presence", "2,000 members ask for presence", ask_for_presence},
    {"resubscribe", "15,000 members unsubscribe and subscribe again, four times",
     [](CrowdRun& run) { resubscribe(run, 1); }},
    {"resubscribe-ten", "the same, spread over ten channels",
     [](CrowdRun& run) { resubscribe(run, 10); }},
    {"reconnect", "10,000 clients connect at once and recover 10 publications", reconnect},
    {"recoveries", "2,000 recoveries of 300 KB", recover},
    {"catch-up", "2,000 clients each replay --publications from history", catch_up},
    {"catch-up-plain", "the same with from=start, in the plain form of uni_sse",
     catch_up_in_plain_form},
    {"batch", "a batch of 2,000 publications to a channel of 10,000", batch_to_one_channel},
    {"batch-shared", "the same, alternating between two channels with the same 10,000",
     batch_to_shared_channels},
    {"batch-separate", "the same, with 9,000 others in each", batch_to_separate_channels},
    {"cursors", "200 clients of a map each write a key 20 times a second", move_cursors},
    {"map-load", "1,000 clients load a map of --keys at once", load_map},
    {"map-changes", "100,000 writes to a map of --keys", change_map},
    {"channels", "a list of 500,000 channels", [](CrowdRun& run) { list_channels(run, true); }},
    {"channels-unmatched", "the same, with a pattern that matches none",
     [](CrowdRun& run) { list_channels(run, false); }},
    {"presence-pages", "1,500 pages of 100 from the presence of a room of 15,000",
     page_through_presence},
    {"revoke", "300 calls of revoke_token at 15,000 connections", revoke_tokens},
    {"broadcast", "100 KB to 10,000 channels with history", broadcast_into_history},
    {"keys", "300 broadcasts with idempotency keys to 10,000 channels", broadcast_with_keys},
    {"storm", "10,000 clients connect through a backend that takes 50 ms", storm},
    {"stalled", "10,000 clients stop reading, until half are dropped", stall_clients},
    {"overload", "the same with 4,000, a full history and unfinished headers", overload},
    {"request", "the HTTP request in --input, to which Host and X-API-Key are added", send_request},
    {"message", "the commands in --input, one a line, as one WebSocket message", send_message},
    {"none", "only the probe, for the time of --settle", [](CrowdRun& run) { run.measure([] {}); }},
}};

std::string run_crowd(const CrowdPlan& plan) {
  const auto* crowd = std::ranges::find(crowds, plan.crowd, &Crowd::name);
  if (crowd == crowds.end()) throw Failure{"there is no crowd " + plan.crowd + "; see --help"};
  raise_descriptor_limit();
  CrowdRun run{plan};
  crowd->run(run);
  return run.json_report();
}

}  // namespace gyre::load
