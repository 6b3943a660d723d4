#include "support/json_input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace lockstep::check {
namespace {

std::string plain(std::string_view word) {
  const std::size_t first = std::min(word.find_first_not_of(" \t"), word.size());
  return lower_case(word.substr(first, word.find_last_not_of(" \t") + 1 - first));
}

/// A first pass that builds nothing, so that hostile input costs no more than reading it.
class Screen : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& key) override {
    Level& level = levels_.back();
    level.key = key;
    if (!level.keys.insert(plain(key)).second) refuse("this key is given twice");
    if (level.keys.size() > limit::keys) refuse(fmt::format("the limit is {} keys", limit::keys));
    return true;
  }

  bool parse_error(std::size_t /*byte*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    throw InputError("broken JSON: " + std::string(message.substr(message.find("] ") + 2, 300)));
  }

 private:
  struct Level {
    std::set<std::string> keys;
    std::string key;
  };

  bool enter() {
    if (levels_.size() == limit::nesting) {
      refuse(fmt::format("nesting is too deep; the limit is {} levels", limit::nesting));
    }
    levels_.emplace_back();
    return true;
  }

  bool leave() {
    levels_.pop_back();
    return true;
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    std::string path;
    for (const Level& level : levels_) {
      if (!level.key.empty()) path += (path.empty() ? "" : ".") + level.key;
    }
    throw InputError((path.empty() ? "top level" : in_quotes(path)) + ": " + cause);
  }

  std::vector<Level> levels_;
};

}  // namespace

std::shared_ptr<const Json> parse_json(std::string_view text) {
  Screen screen;
  Json::sax_parse(text, &screen, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return std::make_shared<Json>(
      Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true));
}

void Field::refuse(const std::string& cause) const {
  throw InputError((path_.empty() ? "top level" : path_) + ": " + cause);
}

void Field::expect(bool holds, std::string_view kind) const {
  if (holds) return;
  const std::string found = value_->is_structured() ? std::string("an ") + value_->type_name()
                                                    : value_->dump().substr(0, 60);
  refuse(fmt::format("expected {}, found {}", kind, found));
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  expect(value_->is_object(), "an object");
  std::vector<std::pair<std::string, Field>> members;
  for (const auto& [key, value] : value_->items()) {
    members.emplace_back(key, Field(value, path_.empty() ? key : path_ + '.' + key));
  }
  return members;
}

std::vector<Field> Field::items() const {
  expect(value_->is_array(), "a list");
  std::vector<Field> items;
  for (const Json& item : *value_)
    items.emplace_back(item, fmt::format("{}[{}]", path_, items.size()));
  return items;
}

void Field::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, field] : members()) {
    if (std::ranges::count(keys, plain(key)) == 0) refuse(unknown("key", plain(key), keys));
  }
}

std::optional<Field> Field::find(std::string_view key) const {
  for (const auto& [name, field] : members()) {
    if (plain(name) == key) return field;
  }
  return std::nullopt;
}

Field Field::at(std::string_view key) const {
  const auto field = find(key);
  if (!field) refuse(fmt::format("\"{}\" is missing", key));
  return *field;
}

bool Field::is_text() const { return value_->is_string(); }

std::string Field::text() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

std::uint32_t Field::number() const {
  const double number = value_->is_number() ? value_->get<double>() : -1;
  expect(number >= 0 && number <= limit::number && number == static_cast<std::uint32_t>(number),
         fmt::format("a whole number from 0 to {}", limit::number));
  return static_cast<std::uint32_t>(number);
}

bool Field::flag() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::size_t Field::one_of(std::string_view what, const std::vector<std::string_view>& words) const {
  const std::string word = plain(text());
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) refuse(unknown(what, word, words));
  return static_cast<std::size_t>(found - words.begin());
}

}  // namespace lockstep::check
