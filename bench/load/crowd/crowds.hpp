#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "bench/load/plan.hpp"

// The loads of `gyre-bench crowd`. Each sets itself up, has its work measured, and checks the
// result. bench/scenarios has the server's options for each.

namespace gyre::load {

class CrowdRun;

// rooms.cpp
void join_room(CrowdRun& run);
void leave_room(CrowdRun& run);
void ask_for_presence(CrowdRun& run);
void resubscribe(CrowdRun& run, std::size_t channel_count);

// arrivals.cpp
void tls_handshakes(CrowdRun& run);
void storm(CrowdRun& run);

// publications.cpp
void recover(CrowdRun& run);
void reconnect(CrowdRun& run);
void catch_up(CrowdRun& run);
void catch_up_in_plain_form(CrowdRun& run);
void batch_to_one_channel(CrowdRun& run);
void batch_to_shared_channels(CrowdRun& run);
void batch_to_separate_channels(CrowdRun& run);

// maps.cpp
void move_cursors(CrowdRun& run);
void load_map(CrowdRun& run);
void change_map(CrowdRun& run);

// api_calls.cpp
void list_channels(CrowdRun& run, bool matching);
void page_through_presence(CrowdRun& run);
void revoke_tokens(CrowdRun& run);
void broadcast_into_history(CrowdRun& run);
void broadcast_with_keys(CrowdRun& run);

// stalled_clients.cpp
void stall_clients(CrowdRun& run);
void overload(CrowdRun& run);

// large_inputs.cpp
void send_request(CrowdRun& run);
void send_message(CrowdRun& run);

struct Crowd {
  std::string_view name;
  std::string_view summary;
  void (*run)(CrowdRun& run);
};

extern const std::array<Crowd, 28> crowds;

/// Returns the figures as one line of JSON. Throws Failure.
std::string run_crowd(const CrowdPlan& plan);

}  // namespace gyre::load
