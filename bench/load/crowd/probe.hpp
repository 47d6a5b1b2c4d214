#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <future>

#include "bench/load/crowd/api_client.hpp"
#include "bench/load/crowd/json_client.hpp"
#include "bench/load/histogram.hpp"
#include "bench/load/process_meter.hpp"

namespace gyre::load {

struct ProbeFigures {
  Duration command_stall{};      // The most server CPU that passed before a command's reply.
  Duration publication_stall{};  // The same, from an API publish to its last delivery.
  Duration longest_wait{};       // The most time from sending either of those until its answer.
  Histogram latency;             // From when a publication was due until a subscriber had read it.
  Histogram lateness;            // How late the probe itself sent each request.
};

/// Established clients that have nothing to do with the crowd. On a fixed schedule, one sends a
/// trivial command, and the others get a publication through the API. Unless the plan has them
/// pipelined, a request waits for the one of its kind before it, so a stall may begin up to one
/// period before the probe sees it.
///
/// A stall is the lesser of two upper bounds. One is the time from the send until the kernel
/// received the answer (SO_TIMESTAMPNS), which is exact while the server has its core to itself,
/// however late the probe wakes. The other is the advance of the server's CPU clock plus one
/// scheduler tick, by which that clock may lag; it leaves out time that other programs took.
///
/// Threads: between start() and finish() it runs on a thread of its own, which has priority over
/// the one that made it.
/// Ownership: borrows the plan, `server` and the meter.
class Probe {
 public:
  /// Returns once it has connected and warmed up.
  Probe(const CrowdPlan& plan, const ServerAccess& server, const ProcessMeter& meter);
  ~Probe() { stopping_ = true; }

  void start();
  /// Whether it has stopped by itself, in which case finish() throws the reason.
  bool has_failed() const { return failed_; }
  /// Waits for the requests under way.
  ProbeFigures finish();

 private:
  struct Request {
    Time due;
    Time sent;
    Duration cpu_when_sent;
    std::size_t awaited;  // How many answers have yet to arrive.
  };

  /// The requests of one kind, which are numbered from 0.
  struct Series {
    Time next_due;
    Time last_answer;  // When the kernel received it.
    std::uint64_t completed = 0;
    std::deque<Request> in_flight;
  };

  /// Sends requests until `end` or finish(), and waits for their answers.
  void watch(Time end);
  bool has_room(const Series& series) const;
  bool begin_if_due(Series& series, std::size_t answers);
  void publish();
  void receive_publication(const JsonClient& subscriber, std::uint64_t number);
  void note_answer(Series& series, std::uint64_t number, const JsonClient& client,
                   Duration& longest_stall);

  const CrowdPlan& plan_;
  const ProcessMeter& meter_;
  const Duration interval_;
  const Payloads payloads_{230, 0};
  Poller poller_;
  ApiClient api_;
  JsonClient commander_;
  std::deque<JsonClient> subscribers_;

  Series commands_;
  Series publications_;
  std::uint64_t published_ = 0;
  ProbeFigures figures_;

  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::future<void> thread_;  // Last, because destroying it waits for the thread.
};

}  // namespace gyre::load
