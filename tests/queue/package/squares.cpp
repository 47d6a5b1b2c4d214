// Workers take numbers from a Channel and report their squares to a Queue.

#include <cstdio>
#include <optional>
#include <thread>
#include <vector>

#include <gyre/queue/channel.hpp>
#include <gyre/queue/queue.hpp>

int main() {
  auto jobs = gyre::Channel<int>::bounded(8);
  gyre::Queue<int> results;

  std::vector<std::jthread> workers(4);
  for (std::jthread& worker : workers) {
    worker = std::jthread{[&results, receiver = jobs.receiver] {
      std::optional<int> job;
      while (receiver.receive(job) == gyre::ChannelStatus::ok) results.add(*job * *job);
    }};
  }

  int sent = 0;
  while (sent < 100 && jobs.sender.send(sent + 1) == gyre::ChannelStatus::ok) ++sent;
  jobs.sender.close();

  int sum = 0;
  for (int i = 0; i < sent && results.wait() == gyre::WaitResult::ready; ++i) {
    sum += *results.take();
  }
  std::printf("%d", sum);
}
