#include "tests/server/engine/server_process.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

// Below the range from which the kernel hands out ports by itself.
constexpr std::uint16_t kFirstPort = 12'000;
constexpr std::uint16_t kLastPort = 32'000;

constexpr const char* kOutputFile = "output";

[[noreturn]] void throw_errno(const char* call) {
  throw std::system_error{errno, std::generic_category(), call};
}

/// A new socket on which `attach`, which is bind or connect, has succeeded; else -1.
int loopback_socket(int type, std::uint16_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
  const int socket = ::socket(AF_INET, type | SOCK_CLOEXEC, 0);
  if (socket < 0) throw_errno("socket");
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (attach(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return socket;
  ::close(socket);
  return -1;
}

bool tcp_allows(int (*attach)(int, const sockaddr*, socklen_t), std::uint16_t port) {
  const int socket = loopback_socket(SOCK_STREAM, port, attach);
  if (socket >= 0) ::close(socket);
  return socket >= 0;
}

std::string find_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream directories{std::string{path != nullptr ? path : ""} + ":/usr/sbin"};
  for (std::string directory; std::getline(directories, directory, ':');) {
    const auto file = std::filesystem::absolute(std::filesystem::path{directory} / name);
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  throw std::runtime_error{name + " is not on the path; ./dev test puts it there"};
}

}  // namespace

void wait_until(std::string_view what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 1min;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error{std::string{"gave up waiting for "}.append(what)};
    }
    std::this_thread::sleep_for(5ms);
  }
}

ReservedPort::ReservedPort() {
  std::random_device random;
  wait_until("a free port", [&] {
    number_ = std::uniform_int_distribution{kFirstPort, kLastPort}(random);
    lock_ = loopback_socket(SOCK_DGRAM, number_, ::bind);
    if (lock_ < 0) return false;
    if (tcp_allows(::bind, number_)) return true;
    ::close(lock_);
    return false;
  });
}

ReservedPort::~ReservedPort() { ::close(lock_); }

ServerProcess::ServerProcess() {
  std::string pattern = std::filesystem::temp_directory_path() / "gyre-engine-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw_errno("mkdtemp");
  directory_ = pattern;
}

ServerProcess::~ServerProcess() {
  if (pid_ > 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

void ServerProcess::write(const std::string& name, std::string_view content) const {
  std::ofstream{directory_ / name} << content;
}

void ServerProcess::start(const std::string& program, std::vector<std::string> arguments) {
  std::string file = find_program(program);
  std::vector<char*> argv{file.data()};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ < 0) throw_errno("fork");
  if (pid_ == 0) {
    // The parent may have died before the signal was asked for.
    if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == parent &&
        ::chdir(directory_.c_str()) == 0) {
      const int output = ::open(kOutputFile, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
      ::dup2(output, STDOUT_FILENO);
      ::dup2(output, STDERR_FILENO);
      ::execv(argv[0], argv.data());
    }
    ::_exit(EXIT_FAILURE);
  }

  wait_until(program + " to listen", [&] {
    if (::waitpid(pid_, nullptr, WNOHANG) != pid_) return tcp_allows(::connect, port_.number());
    pid_ = 0;
    std::ostringstream output;
    output << std::ifstream{directory_ / kOutputFile}.rdbuf();
    throw std::runtime_error{program + " exited:\n" + output.str()};
  });
}

}  // namespace gyre::testing
