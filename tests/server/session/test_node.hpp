#pragma once

#include <deque>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/node/core.hpp"
#include "server/session/session.hpp"
#include "tests/server/session/distant_engine.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {

/// Anybody may do anything, and channels outside a namespace have recovery and presence.
config::Config open_config();

/// A JSON string of so many characters.
inline std::string payload_of(std::size_t size) { return '"' + std::string(size, 'x') + '"'; }

/// What a TestNode runs on: manual loops, an engine that the test drives, and no network.
struct TestEnvironment {
  TestEnvironment(config::Config values, std::size_t loop_count, Duration slice);

  const config::Config config;
  ManualLoops loops;
  DistantEngine engine{loops.clock};
  HttpClients http_clients;
};

/// A NodeCore with no thread, socket or real time.
struct TestNode : TestEnvironment, NodeCore {
  explicit TestNode(config::Config values = open_config(), std::size_t loop_count = 1,
                    Duration slice = kTimeSlice);

  /// Runs the loops and the engine until neither has anything to do.
  void settle();
  void pass(Duration duration);
  /// Takes calls to the engine and back, one at a time. A subscribe makes three: broker, presence
  /// and history.
  void round_trip(int count = 1);
  /// Does the same, together, for all the calls that have been made so far.
  void round_trip_of_all();

  /// How many channels the server API would list.
  std::size_t listed_channels() const;

  /// Names whatever is left of the clients that have gone. Empty if nothing is.
  std::string leftovers();

  WriterConfig writer;
};

/// A connection whose far end is the test. It answers pings by itself. Destroying it hangs up.
class TestClient final : private Sink, private Framing, private Transport {
 public:
  using Request = decltype(proto::Command::request);

  /// Sends `connect`, whose result it keeps to itself. `user` stands for a trusted header.
  explicit TestClient(TestNode& node, std::size_t loop = 0, Dialect dialect = Dialect::json,
                      proto::ConnectRequest request = {}, std::string user = {});
  ~TestClient();

  /// Returns the command's id. The session gets it as soon as it accepts input.
  std::uint32_t send(Request request);
  /// As one message.
  void send_together(std::vector<Request> requests);
  /// Hands over what has been sent now, as an I/O handler does, and not in the next turn.
  void deliver_input();
  /// Closes the session as a transport does when its peer has gone, and keeps it.
  void drop();

  /// Lets the server write this many more bytes.
  void set_window(std::size_t bytes);
  static constexpr std::size_t kWideOpen = std::numeric_limits<std::size_t>::max() / 2;

  /// What has arrived since the last call, each in a few words, such as "2:ok pub(a)@1".
  std::string take_summary();

  std::deque<proto::Reply> inbox;
  std::optional<std::uint32_t> close_code;  ///< Set once the server has written its last.

 private:
  struct Connection;

  std::optional<std::size_t> write(std::string_view bytes) override;
  void await_writable() override { awaited_ = true; }
  void append_frame(std::string& out, std::span<const Packet> packets) const override;
  FrameRest start_frame(std::string& out, const Packet& large) const override;
  std::string_view name() const override { return "test"; }
  void close(const proto::Disconnect& why, Writer::Pending pending) override;
  void resume_input() override;

  void read_frames();
  void transmit(const proto::Command& command);

  Loop& loop_;
  const Dialect dialect_;
  std::unique_ptr<Connection> connection_;
  std::deque<std::string> outbox_;
  std::string received_;
  std::size_t window_ = kWideOpen;
  bool awaited_ = false;
  std::uint32_t last_id_ = 0;
  std::uint32_t closing_code_ = 0;
  Timer input_{Waker::to<&TestClient::resume_input>(*this)};
};

}  // namespace gyre::testing
