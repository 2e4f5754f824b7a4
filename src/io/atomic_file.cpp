#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <random>

#include "tenon/core/message.hpp"

namespace tenon::detail {
namespace {

namespace fs = std::filesystem;
using byte_spans = std::initializer_list<std::span<const std::byte>>;

[[noreturn]] void cannot_write(const fs::path& path, int code) {
  reject("cannot write ", path.string(), ": ", std::strerror(code), ".");
}

/// Where a chain of symbolic links ends, whether or not a file is there yet.
fs::path final_target(const fs::path& path) {
  fs::path target = path;
  std::error_code ignored;
  for (int hops = 0; fs::is_symlink(target, ignored); ++hops) {
    if (hops == 40) cannot_write(path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

fs::path folder_of(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

/// Holds back the signals that end a process, so that none leaves a temporary file behind.
class deferred_signals {
 public:
  deferred_signals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) sigaddset(&held, number);
    pthread_sigmask(SIG_BLOCK, &held, &previous_);
  }
  deferred_signals(const deferred_signals&) = delete;
  deferred_signals& operator=(const deferred_signals&) = delete;
  ~deferred_signals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

/// Writes and closes. Returns 0, or the first errno.
int write_and_close(int descriptor, byte_spans parts, bool durable) {
  int failure = 0;
  for (std::span<const std::byte> part : parts) {
    while (!part.empty() && failure == 0) {
      const ssize_t written = write(descriptor, part.data(), part.size());
      if (written >= 0) {
        part = part.subspan(static_cast<std::size_t>(written));
      } else if (errno != EINTR) {
        failure = errno;
      }
    }
  }
  if (failure == 0 && durable && fsync(descriptor) != 0) failure = errno;
  if (close(descriptor) != 0 && failure == 0) failure = errno;
  return failure;
}

}  // namespace

void check_writable(const fs::path& path) {
  struct stat existing{};
  if (stat(path.c_str(), &existing) == 0) {
    if (S_ISDIR(existing.st_mode)) cannot_write(path, EISDIR);
    if (access(path.c_str(), W_OK) != 0) cannot_write(path, errno);
    if (!S_ISREG(existing.st_mode)) return;
  } else if (errno != ENOENT || path.empty()) {
    cannot_write(path, errno);
  }
  if (access(folder_of(final_target(path)).c_str(), W_OK | X_OK) != 0) cannot_write(path, errno);
}

void replace_file(const fs::path& path, byte_spans parts) {
  check_writable(path);
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int failure = descriptor < 0 ? errno : write_and_close(descriptor, parts, false);
    if (failure != 0) cannot_write(path, failure);
    return;
  }

  const fs::path target = final_target(path);
  const fs::path temporary =
      folder_of(target) / message(".tenon-", getpid(), "-", std::random_device{}());
  const deferred_signals until_done;
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) cannot_write(path, errno);
  if (exists) fchmod(descriptor, existing.st_mode & 0777);
  int failure = write_and_close(descriptor, parts, true);
  if (failure == 0 && rename(temporary.c_str(), target.c_str()) != 0) failure = errno;
  if (failure != 0) {
    unlink(temporary.c_str());
    cannot_write(path, failure);
  }
}

}  // namespace tenon::detail
