#include "hunt/Runtimes.h"

#include "hunt/Departures.h"
#include "support/Npy.h"

#include <sys/wait.h>
#include <unistd.h>

namespace tensmith::hunt {

Runtimes::Runtimes(const std::string& python) {
  std::array<int, 2> down{}, up{};
  if (pipe(down.data()) != 0 || pipe(up.data()) != 0 || (process_ = fork()) < 0) fail("cannot start '{}'", python);
  if (process_ == 0) {
    dup2(down[0], STDIN_FILENO);
    dup2(up[1], STDOUT_FILENO);
    for (const int end : {down[0], down[1], up[0], up[1]}) close(end);
    execlp(python.c_str(), python.c_str(), TENSMITH_RUNTIMES, nullptr);
    _exit(1);
  }
  close(down[0]);
  close(up[1]);
  requests_ = down[1];
  replies_ = up[0];
}

Runtimes::~Runtimes() {
  close(requests_);
  close(replies_);
  waitpid(process_, nullptr, 0);
}

Runs Runtimes::run(llvm::StringRef runtime, const std::string& path, const Runs& inputs, size_t outputs) const {
  std::vector<NamedTensor> fed;
  for (const auto [run, tensors] : llvm::enumerate(inputs))
    for (const auto [index, tensor] : llvm::enumerate(tensors)) fed.push_back({format("{} x{}", run, index), tensor});
  writeNpz(path + ".inputs.npz", fed);
  llvm::raw_fd_ostream(requests_, /*shouldClose=*/false) << runtime << ' ' << outputs << ' ' << path << '\n';
  std::string reply;
  for (char next = 0; read(replies_, &next, 1) == 1 && next != '\n';) reply += next;
  if (reply.starts_with("refused")) throw Refusal(reply.substr(reply.find(' ') + 1));
  if (reply != "ok") fail("{}", reply.empty() ? "Python has ended" : reply);
  Runs results;
  for (const auto [position, array] : llvm::enumerate(readNpz(*MappedFile::open(path + ".outputs.npz"))))
    (position % outputs == 0 ? results.emplace_back() : results.back()).push_back(array.tensor);
  return results;
}

} // namespace tensmith::hunt
