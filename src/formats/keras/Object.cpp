#include "formats/keras/Object.h"

#include "support/Error.h"
#include "support/Limits.h"
#include "support/Text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <cmath>

namespace tensmith::keras {

class Object::Parser {
public:
  explicit Parser(llvm::StringRef json) : json_(json), rest_(withoutByteOrderMark(json)) {}

  Object document() {
    Object whole = value(0);
    if (!rest_.ltrim().empty()) expected("the end");
    return whole;
  }

private:
  [[noreturn]] void expected(llvm::StringRef what) const {
    fail("its JSON is damaged: {} should be at byte {} of {}", what, json_.size() - rest_.size(), json_.size());
  }

  bool take(llvm::StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  Object value(int64_t depth) {
    if (depth > kMaxNesting) fail("its JSON nests deeper than the limit of {}", kMaxNesting);
    if (take("[")) return container(Kind::List, "]", depth);
    if (take("{")) return container(Kind::Dictionary, "}", depth);
    Object scalar;
    if (rest_.starts_with("\"")) {
      scalar.kind_ = Kind::Text;
      scalar.text_ = string();
      return scalar;
    }
    const llvm::StringRef word =
        rest_.take_while([](char c) { return llvm::isAlnum(c) || llvm::StringRef("+-.").contains(c); });
    if (word == "true" || word == "false") {
      scalar.kind_ = Kind::Bool;
      scalar.integer_ = word == "true" ? 1 : 0;
    } else if (!word.getAsInteger(10, scalar.integer_)) {
      scalar.kind_ = Kind::Integer;
    } else if (!word.empty() && llvm::to_float(word, scalar.real_)) {
      scalar.kind_ = Kind::Real;
    } else if (word != "null") {
      expected("a value");
    }
    rest_ = rest_.drop_front(word.size());
    return scalar;
  }

  Object container(Kind kind, llvm::StringRef close, int64_t depth) {
    Object whole;
    whole.kind_ = kind;
    while (!take(close)) {
      if (!whole.items_.empty() && !take(",")) expected("a comma");
      std::string key = kind == Kind::Dictionary ? string() : "";
      if (kind == Kind::Dictionary && !take(":")) expected("a colon");
      whole.items_.emplace_back(value(depth + 1)).key_ = std::move(key);
    }
    if (kind == Kind::Dictionary) std::ranges::sort(whole.items_, {}, &Object::key_);
    return whole;
  }

  std::string string() {
    rest_ = rest_.ltrim();
    if (!rest_.starts_with("\"")) expected("a string");
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    llvm::Expected<llvm::json::Value> literal = llvm::json::parse(rest_.take_front(end + 1));
    if (!literal) {
      llvm::consumeError(literal.takeError());
      expected("a whole string in UTF-8");
    }
    rest_ = rest_.drop_front(end + 1);
    return literal->getAsString().value_or("").str();
  }

  llvm::StringRef json_, rest_;
};

Object Object::parse(llvm::StringRef json) { return Parser(json).document(); }

Object Object::ofInteger(int64_t number) {
  Object object;
  object.kind_ = Kind::Integer;
  object.integer_ = number;
  return object;
}

Object Object::ofSymbol(size_t number) {
  Object object = ofInteger(static_cast<int64_t>(number));
  object.kind_ = Kind::Symbol;
  return object;
}

Object Object::ofList(std::vector<Object> items) {
  Object object;
  object.kind_ = Kind::List;
  object.items_ = std::move(items);
  return object;
}

void Object::reject(llvm::StringRef wanted) const {
  const auto found = [&]() -> std::string {
    switch (kind_) {
    case Kind::None: return "missing";
    case Kind::Bool: return integer_ != 0 ? "true" : "false";
    case Kind::Integer: return std::to_string(integer_);
    case Kind::Real: return std::to_string(real_);
    case Kind::Text: return format("'{}'", text().take_front(80));
    case Kind::List: return format("a list of {}", items_.size());
    case Kind::Dictionary: return "a dictionary";
    default: return "a tensor";
    }
  };
  fail("{} must be {}, but is {}", key_.empty() ? "an entry" : "'" + key_ + "'", wanted, found());
}

bool Object::flag(bool fallback) const {
  if (isNone()) return fallback;
  if (kind_ != Kind::Bool && kind_ != Kind::Integer) reject("true or false");
  return integer_ != 0;
}

int64_t Object::integer() const {
  if (kind_ == Kind::Real && std::abs(real_) <= INT32_MAX && real_ == std::floor(real_)) return std::lround(real_);
  if (kind_ != Kind::Integer && kind_ != Kind::Bool) reject("an integer");
  return integer_;
}

double Object::real() const {
  if (kind_ == Kind::Integer || kind_ == Kind::Bool) return static_cast<double>(integer_);
  if (kind_ != Kind::Real) reject("a number");
  return real_;
}

llvm::StringRef Object::text() const {
  if (!isText()) reject("a string");
  return text_;
}

size_t Object::symbol() const {
  if (!isSymbol()) reject("a tensor");
  return integer_;
}

llvm::ArrayRef<Object> Object::items() const {
  if (!isList() && !isDictionary()) reject("a list");
  return items_;
}

const Object& Object::at(size_t position) const {
  if (position >= items().size()) reject(format("a list of at least {}", position + 1));
  return items_[position];
}

const Object& Object::operator[](llvm::StringRef key) const {
  static const Object kNone;
  if (!isDictionary()) return kNone;
  const auto found = std::ranges::lower_bound(items_, key, std::less(), &Object::key);
  return found != items_.end() && found->key() == key ? *found : kNone;
}

const Object& Object::require(llvm::StringRef key) const {
  if (!contains(key)) fail("'{}' is missing", key);
  return (*this)[key];
}

std::vector<const Object*> Object::leaves() const {
  if (!isList() && !isDictionary()) return {this};
  std::vector<const Object*> all;
  for (const Object& item : items_) llvm::append_range(all, item.leaves());
  return all;
}

Object Object::rewritten(llvm::function_ref<bool(Object&)> replace) const {
  Object copy = *this;
  copy.rewrite(replace);
  return copy;
}

void Object::rewrite(llvm::function_ref<bool(Object&)> replace) {
  std::string key = key_;
  if (replace(*this))
    key_ = std::move(key);
  else
    for (Object& item : items_) item.rewrite(replace);
}

} // namespace tensmith::keras
