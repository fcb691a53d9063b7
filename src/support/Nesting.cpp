#include "support/Nesting.h"

#include "support/Error.h"
#include "support/Limits.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

namespace tensmith {
namespace {

class NestingCheck {
public:
  explicit NestingCheck(const MappedFile& file) : file_(file), text_(file.text()) {}

  void run() {
    for (; at_ < text_.size(); ++at_) {
      const llvm::StringRef rest = text_.substr(at_);
      if (rest.starts_with("//")) {
        at_ += rest.take_until([](char next) { return next == '\n'; }).size();
      } else if (rest.starts_with("->")) {
        ++at_;
      } else if (rest[0] == '"') {
        if (depth_ == 0 && startsOp(rest.drop_front())) open_ = nullptr;
        for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) at_ += text_[at_] == '\\' ? 1 : 0;
      } else if (rest[0] == '#' || rest[0] == '!') {
        noteAlias(rest);
      } else if (llvm::StringRef(")]}>").contains(rest[0])) {
        depth_ = std::max<int64_t>(depth_ - 1, 0);
      } else if (llvm::StringRef("([{<").contains(rest[0])) {
        reach(++depth_);
      } else if (depth_ == 0 && startsOp(rest)) {
        open_ = nullptr;
      } else if (depth_ == 0 && open_ != nullptr && rest.starts_with("loc(")) {
        // It only marks a location, and a traceback is an alias for each frame.
        at_ += 3;
      }
    }
  }

private:
  struct Alias {
    int64_t depth = 0, expansion = 0;
  };

  /// In the custom or the generic form. It ends the definition of the alias before it.
  static bool startsOp(llvm::StringRef text) {
    return text.starts_with("module") || text.starts_with("builtin.module") || text.starts_with("func.func");
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    fail("{}:{}: {}", file_.path(), text_.take_front(at_).count('\n') + 1, cause);
  }

  void reach(int64_t depth) {
    if (depth > kMaxNesting) refuse(format("brackets nest deeper than the limit of {}", kMaxNesting));
    if (open_ != nullptr) open_->depth = std::max(open_->depth, depth);
  }

  void noteAlias(llvm::StringRef rest) {
    const auto isPart = [](char next) { return llvm::isAlnum(next) || llvm::StringRef("$._-").contains(next); };
    const llvm::StringRef name = rest.take_front(1 + rest.drop_front().take_while(isPart).size());
    if (depth_ == 0 && rest.drop_front(name.size()).ltrim().starts_with("=")) {
      open_ = &aliases_[name];
    } else if (const auto used = aliases_.find(name); used != aliases_.end()) {
      reach(depth_ + used->second.depth);
      if (open_ != nullptr && (open_->expansion += used->second.expansion + 1) > kMaxAliasExpansion)
        refuse(format("an alias stands for {} others, past the limit of {}", open_->expansion, kMaxAliasExpansion));
    }
  }

  const MappedFile& file_;
  llvm::StringRef text_;
  size_t at_ = 0;
  int64_t depth_ = 0;
  llvm::StringMap<Alias> aliases_;
  /// The alias that is being defined.
  Alias* open_ = nullptr;
};

} // namespace

void checkNesting(const MappedFile& file) { NestingCheck(file).run(); }

} // namespace tensmith
