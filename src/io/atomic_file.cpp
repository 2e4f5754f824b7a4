#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <list>
#include <random>

#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

namespace fs = std::filesystem;
using byte_spans = std::vector<std::span<const std::byte>>;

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
int write_and_close(int descriptor, const byte_spans& parts, bool durable) {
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

/// A file's new contents beside it, which are removed unless they take its place.
class staged_file {
 public:
  explicit staged_file(const fs::path& path) : path_(path), target_(final_target(path)) {}
  staged_file(const staged_file&) = delete;
  staged_file& operator=(const staged_file&) = delete;
  ~staged_file() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  void write(const byte_spans& parts) {
    fs::path name = folder_of(target_) / message(".tenon-", getpid(), "-", std::random_device{}());
    const int descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) cannot_write(path_, errno);
    temporary_ = std::move(name);
    struct stat existing{};
    if (stat(target_.c_str(), &existing) == 0) fchmod(descriptor, existing.st_mode & 0777);
    if (const int failure = write_and_close(descriptor, parts, true)) cannot_write(path_, failure);
  }

  void take_place() {
    if (rename(temporary_.c_str(), target_.c_str()) != 0) cannot_write(path_, errno);
    temporary_.clear();
  }

 private:
  fs::path path_, target_, temporary_;
};

void write_directly(const file_contents& file) {
  const int descriptor = open(file.path.c_str(), O_WRONLY | O_CLOEXEC);
  const int failure = descriptor < 0 ? errno : write_and_close(descriptor, file.parts, false);
  if (failure != 0) cannot_write(file.path, failure);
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

bool is_same_file(const fs::path& a, const fs::path& b) {
  struct stat first{}, second{};
  if (stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0)
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino &&
           !S_ISCHR(first.st_mode);
  std::error_code unknown;
  if (fs::exists(a, unknown) || fs::exists(b, unknown)) return false;
  const fs::path one = final_target(a), other = final_target(b);
  return one.filename() == other.filename() &&
         fs::equivalent(folder_of(one), folder_of(other), unknown);
}

void replace_files(const std::vector<file_contents>& files) {
  for (const file_contents& file : files) check_writable(file.path);
  // Pipes come first: they may block, and signals must then still end the process.
  std::vector<const file_contents*> regular;
  for (const file_contents& file : files) {
    std::error_code absent;
    fs::is_other(file.path, absent) ? write_directly(file) : regular.push_back(&file);
  }
  const deferred_signals until_done;
  std::list<staged_file> staged;
  for (const file_contents* file : regular) staged.emplace_back(file->path).write(file->parts);
  for (staged_file& file : staged) file.take_place();
}

}  // namespace detail
TENON_END_NAMESPACE
