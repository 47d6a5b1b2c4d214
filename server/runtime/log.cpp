#include "server/runtime/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <future>
#include <system_error>

#include <spdlog/async_logger.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/fmt/chrono.h>
#include <spdlog/sinks/base_sink.h>

#include "proto/json_writer.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::log {
namespace {

// When the output cannot keep up, the oldest queued line is dropped, and the loss is logged.
constexpr std::size_t kQueuedLines = 4096;
constexpr std::size_t kMaxFieldBytes = 1024;
constexpr std::chrono::seconds kStopTimeout{2};

constexpr std::array<std::string_view, 6> kLevelNames{"trace", "debug", "info",
                                                      "warn",  "error", "fatal"};

// Lines arrive formatted. Unlike stdio, write(2) holds no lock that exiting would wait for.
class DescriptorSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit DescriptorSink(int descriptor) : descriptor_{descriptor} {}

  /// Call it only once.
  std::future<void> flushed() { return flushed_.get_future(); }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    for (std::string_view rest{message.payload.data(), message.payload.size()}; !rest.empty();) {
      const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
      if (written < 0) return;
      rest.remove_prefix(static_cast<std::size_t>(written));
    }
  }
  void flush_() override { flushed_.set_value(); }

  int descriptor_;
  std::promise<void> flushed_;
};

struct Output {
  std::string file;
  int descriptor = -1;
  bool for_terminal = false;
  std::shared_ptr<DescriptorSink> sink;
  std::shared_ptr<spdlog::details::thread_pool> pool;
  std::shared_ptr<spdlog::async_logger> logger;
  std::atomic<std::size_t> reported_losses = 0;
};

std::atomic<Level> threshold = Level::none;
// Never destroyed: that would wait for the output, which may be a pipe that nobody reads.
Output& output = *new Output;

std::string timestamp() {
  const std::int64_t millis = SystemClock{}.unix_millis();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::time_t{millis / 1000}), millis % 1000);
}

void write_value(proto::JsonWriter& json, const Field& field) {
  if (const auto* text = std::get_if<std::string_view>(&field.value)) {
    if (text->size() <= kMaxFieldBytes) {
      json.string(*text);
    } else {
      json.string(std::string{text->substr(0, kMaxFieldBytes)}.append("..."));
    }
  } else {
    json.number(std::get<std::int64_t>(field.value));
  }
}

std::string format(Level level, std::string_view message, Fields fields) {
  const std::string_view name = kLevelNames.at(static_cast<std::size_t>(level));
  std::string line;
  if (output.for_terminal) {
    line.append(timestamp()).append(" ").append(name).append(6 - name.size(), ' ').append(message);
    for (const Field& field : fields) {
      // Values are quoted as in JSON, so no control character reaches the terminal.
      proto::JsonWriter json{line.append(" ").append(field.key).append("=")};
      write_value(json, field);
    }
  } else {
    proto::JsonWriter json{line};
    json.begin_object().key("level").string(name).key("time").string(timestamp());
    json.key("message").string(message);
    for (const Field& field : fields) write_value(json.key(field.key), field);
    json.end_object();
  }
  return line += '\n';
}

void queue(const std::string& line) {
  output.logger->log(spdlog::level::info, spdlog::string_view_t{line});
}

void report_losses() {
  const std::size_t lost = output.pool->overrun_counter();
  // While the queue is full, the report would only push out another line.
  if (lost == output.reported_losses || output.pool->queue_size() > kQueuedLines / 2) return;
  if (output.reported_losses.exchange(lost) == lost) return;
  queue(format(Level::warn, "log lines dropped: the output is too slow", {{"total", lost}}));
}

int open_output(const std::string& file) {
  if (file.empty()) return isatty(STDOUT_FILENO) != 0 ? STDOUT_FILENO : STDERR_FILENO;
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  if (descriptor < 0) {
    throw std::system_error{errno, std::generic_category(), "log.file: cannot open " + file};
  }
  return descriptor;
}

}  // namespace

void start(Level level, const std::string& file) {
  output.file = file;
  output.descriptor = open_output(file);
  output.for_terminal = output.descriptor == STDOUT_FILENO;

  // The log's thread must not receive signals, and it inherits this thread's mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  output.pool = std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);

  output.sink = std::make_shared<DescriptorSink>(output.descriptor);
  output.logger = std::make_shared<spdlog::async_logger>(
      "", output.sink, output.pool, spdlog::async_overflow_policy::overrun_oldest);
  threshold = level;
}

void set_level(Level level) { threshold = level; }

void reopen() {
  if (output.file.empty()) return;
  try {
    // dup3() switches the sink's descriptor atomically, so the log's thread needs no notice.
    const int fresh = open_output(output.file);
    ::dup3(fresh, output.descriptor, O_CLOEXEC);
    ::close(fresh);
  } catch (const std::system_error& failure) {
    error("the log stays in its old file", {{"error", failure.what()}});
  }
}

void stop() {
  if (threshold.exchange(Level::none) == Level::none) return;
  report_losses();
  const std::future<void> drained = output.sink->flushed();
  output.logger->flush();
  drained.wait_for(kStopTimeout);
}

bool enabled(Level level) { return level >= threshold.load(std::memory_order_relaxed); }

void write(Level level, std::string_view message, Fields fields) {
  if (!enabled(level)) return;
  report_losses();
  queue(format(level, message, fields));
}

}  // namespace gyre::log
