#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <string>

#include <gtest/gtest.h>

#include "server/cluster/compatibility_check.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/cluster/traces.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {

/// Nodes on one manual loop, around a broker and a store that the test can break.
struct TestCluster {
  struct Node final : ControlChannel, RecordStore {
    Node(TestCluster& owner, std::string name, bool with_store)
        : net{owner},
          id{std::move(name)},
          shared{bans, clients, peers, with_store ? this : nullptr} {
      traces.set_node_name(id);
      peers.answer<cluster::Emulation>(
          [this](const cluster::Emulation& question) { return take(question.commands); });
      peers.on_order<cluster::Unsubscribe>(
          [this](const cluster::Unsubscribe& order) { return apply(order.channel); });
    }

    Async<EngineResult<cluster::EmulationReceipt>> take(std::string commands) {
      heard = std::move(commands);
      co_return cluster::EmulationReceipt{1};
    }

    Async<EngineResult<Done>> apply(std::string text) {
      applied += text;
      if (refuses) co_return EngineError{"no"};
      co_return Done{};
    }

    Async<EngineResult<Done>> join(cluster::SharedSettings settings = {}) {
      peers.compatibility()->set_settings(std::move(settings));
      if (EngineResult<Done> joined = co_await peers.join(id); !joined) co_return joined;
      EngineResult<Done> agreed = co_await peers.compatibility()->check_start();
      if (!agreed) peers.leave();
      co_return agreed;
    }

    /// Ends the outage and reports a gap, as an engine does when it has reconnected.
    void reconnect() {
      deaf = down = false;
      listener->on_control_gap();
    }

    void start(ControlListener& to) override { listener = &to; }

    void send(std::string_view to, std::string_view message, EngineCompletion<Done> done) override {
      if (down) return done(EngineError{"down"});
      net.longest = std::max(net.longest, message.size());
      const bool lost = net.loses(message);
      for (Node& node : net.nodes) {
        if (lost || node.deaf || node.down || !(to.empty() || to == node.id)) continue;
        node.listener->on_control(message);
      }
      done(Done{});
    }

    void send_and_count(std::string_view message, EngineCompletion<ListenerCount> done) override {
      const auto hears = [](const Node& node) { return !node.deaf && !node.down; };
      send({}, message, [&](const EngineResult<Done>& sent) {
        if (!sent) return done(sent.error());
        done(net.counts_listeners ? ListenerCount{std::ranges::count_if(net.nodes, hears)}
                                  : std::nullopt);
      });
    }

    void put(const Record& record, IfPresent if_present, EngineCompletion<Done> done) override {
      if (down) return done(EngineError{"down"});
      if (if_present == IfPresent::replace) net.records.erase(record.key);
      net.records.emplace(record.key, record);
      done(Done{});
    }

    void read(std::string_view cursor, EngineCompletion<Page> done) override {
      if (down) return done(EngineError{"down"});
      Page page;
      auto entry = net.records.lower_bound(std::string{cursor});
      for (; entry != net.records.end() && page.records.size() < 100; ++entry) {
        page.records.push_back(entry->second);
      }
      if (entry != net.records.end()) page.next = entry->first;
      done(std::move(page));
    }

    TestCluster& net;
    const std::string id;
    ControlListener* listener = nullptr;
    bool deaf = false;     ///< It can send, and hears nothing.
    bool down = false;     ///< All its calls fail.
    bool refuses = false;  ///< It answers orders with an error.
    std::string heard;
    std::string applied;  ///< The texts of the orders that it has carried out.

    Bans bans{net.loops.clock};
    ClientRegistry clients{net.loops.group};
    cluster::Peers peers{{ControlRoute{this}}, net.loop, id};
    cluster::SharedBans shared;
    Tracer tracer;
    cluster::Traces traces{tracer, clients, peers};
  };

  /// Lets time pass until the call has ended.
  template <class T>
  T finish(Async<T> call) {
    loops.settle();
    for (int i = 0; call.running() && i < 200; ++i) loops.pass(std::chrono::milliseconds{100});
    if (call.running()) throw std::runtime_error{"the call does not end"};
    return call.await_resume();
  }

  /// "ok", or the error.
  std::string outcome_of(Async<EngineResult<Done>> call) {
    const EngineResult<Done> result = finish(std::move(call));
    return result ? "ok" : result.error().message;
  }

  /// A node that has not joined yet.
  Node& create(bool with_store = true) {
    return nodes.emplace_back(*this, "n" + std::to_string(nodes.size()), with_store);
  }

  Node& add(bool with_store = true) {
    Node& node = create(with_store);
    EXPECT_TRUE(finish(node.join()));
    EXPECT_TRUE(finish(node.shared.load()));
    return node;
  }

  ManualLoops loops;
  Loop& loop = loops[0];
  const Loop::Scope scope{loop};
  std::map<std::string, RecordStore::Record> records;
  std::function<bool(std::string_view)> loses = [](std::string_view) { return false; };
  bool counts_listeners = true;  ///< As one Redis does, and a Cluster or NATS does not.
  std::size_t longest = 0;       ///< The size of the longest message.
  std::list<Node> nodes;
};

}  // namespace gyre::testing
