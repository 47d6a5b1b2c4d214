#pragma once

#include <cstddef>
#include <list>

#include "bench/load/crowd/crowd_run.hpp"

namespace gyre::load {

/// The application behind a connect proxy. After a delay, it lets in the user that the client's
/// `data` names, and echoes that `data`. It listens on 127.0.0.1, at the plan's `backend_port`.
///
/// Ownership: borrows the run, which must not wait again once this is gone.
class SlowBackend final : Watcher {
 public:
  SlowBackend(CrowdRun& run, Duration delay);
  SlowBackend(const SlowBackend&) = delete;
  SlowBackend& operator=(const SlowBackend&) = delete;
  ~SlowBackend();

  /// Adds its counts to the run's report.
  void report() const;

 private:
  class Connection final : public TcpConnection {
   public:
    Connection(SlowBackend& backend, int socket);

   private:
    void on_input(std::string_view& input) override;
    void on_lost(const std::string& /*reason*/) override {}

    SlowBackend& backend_;
  };

  void on_ready(std::uint32_t events) override;
  void answer_later(Connection& connection, std::string_view request);

  CrowdRun& run_;
  Duration delay_;
  Endpoint endpoint_;
  int listener_;
  std::list<Connection> connections_;

  std::size_t answered_ = 0;
  std::size_t in_flight_ = 0;  // A call counts until it is answered, even if its caller has gone.
  std::size_t most_at_once_ = 0;
  Duration time_to_answer_{};  // Summed over the calls.
};

}  // namespace gyre::load
