#include "server/http_client/resolver.hpp"

#include <netdb.h>

#include <array>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "util/networks.hpp"

namespace gyre {

/// What the lookups' threads share with the resolver, and may outlive it with.
struct Resolver::Mailbox {
  std::mutex mutex;
  Post post;                     // Empty once stopped.
  Resolver* resolver = nullptr;  // For the resolver's thread only. Null once it is gone.
};

Resolver::Resolver(const Clock& clock, Post post, Lookup lookup)
    : clock_{clock}, lookup_{std::move(lookup)}, mailbox_{std::make_shared<Mailbox>()} {
  mailbox_->post = std::move(post);
  mailbox_->resolver = this;
}

Resolver::~Resolver() {
  stop();
  mailbox_->resolver = nullptr;
}

void Resolver::stop() {
  const std::scoped_lock lock{mailbox_->mutex};
  mailbox_->post = nullptr;
}

void Resolver::resolve(const std::string& host, const Waiter& waiter) {
  if (is_ip_address(host)) return (*waiter)(std::vector{host});
  if (names_.size() >= kMaxNames && !names_.contains(host)) {
    std::erase_if(names_, [](const auto& entry) { return !entry.second.pending; });
  }
  Name& name = names_[host];
  const bool fresh = name.answer && clock_.now() < name.expiry;
  if (!fresh && !name.pending) name.pending = start_lookup(host);
  if (!name.pending) {
    // With no lookup to be had, an old answer is better than none.
    return (*waiter)(name.answer.value_or(HttpClient::Error{"too many lookups are in progress"}));
  }
  // A lookup can outlast the timeouts of many calls.
  if (name.waiters.size() == name.waiters.capacity()) {
    std::erase_if(name.waiters, [](const auto& other) { return other.expired(); });
  }
  name.waiters.push_back(waiter);
}

bool Resolver::start_lookup(const std::string& host) {
  if (lookups_ == kMaxLookups) return false;
  const auto work = [mailbox = mailbox_, lookup = lookup_, host] {
    const auto deliver = [mailbox, host, answer = lookup(host)] {
      if (mailbox->resolver != nullptr) mailbox->resolver->on_answer(host, answer);
    };
    const std::scoped_lock lock{mailbox->mutex};
    if (mailbox->post) mailbox->post(deliver);
  };
  try {
    // getaddrinfo() cannot be interrupted, and the server's shutdown must not wait for it.
    std::thread{work}.detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++lookups_;
  return true;
}

void Resolver::on_answer(const std::string& host, const Answer& answer) {
  --lookups_;
  const TimePoint expiry = clock_.now() + (answer ? kKeepAddresses : kKeepFailure);
  const Name asked = std::exchange(names_.at(host), Name{answer, expiry});
  for (const auto& weak : asked.waiters) {
    if (const Waiter waiter = weak.lock()) (*waiter)(answer);
  }
}

Resolver::Answer Resolver::ask_system(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found); error != 0) {
    return HttpClient::Error{gai_strerror(error)};
  }
  std::vector<std::string> addresses;
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(next->ai_addr, next->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace gyre
