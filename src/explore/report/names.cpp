#include "explore/report/names.hpp"

#include <fmt/format.h>

#include <fstream>

#include "engine/kernel/token.hpp"
#include "explore/host/address_space.hpp"
#include "explore/io/descriptors.hpp"

namespace lockstep::explore {

std::string short_name(const std::string& function) {
  // An operator's own brackets are not to be matched.
  const std::size_t call = function.find("operator");
  std::string name;
  int depth = 0;
  for (std::size_t i = 0; i < function.size(); ++i) {
    if (depth == 0 && call != std::string::npos && function.compare(i, 8, "operator") == 0 &&
        (i + 8 == function.size() ||
         (std::isalnum(function[i + 8]) == 0 && function[i + 8] != '_'))) {
      name.erase(0, name.rfind(' ') + 1);
      const bool is_lambda = name.empty() || name.find("{lambda") != std::string::npos ||
                             name.find("$_") != std::string::npos;
      return is_lambda && function.compare(i, 10, "operator()") == 0 ? "a lambda"
                                                                     : name + "operator";
    }
    const char c = function[i];
    if (c == '<' || c == '(') ++depth;
    if (depth == 0) name += c;
    if ((c == '>' || c == ')') && depth > 0) --depth;
  }
  name.erase(std::min(name.find(" [clone"), name.size()));
  for (const std::string_view ending : {" &&", " &", " volatile", " const"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  name.erase(0, name.rfind(' ') + 1);
  // What an unnamed namespace leaves.
  for (std::size_t at = 0; (at = name.find("::::")) != std::string::npos;) name.erase(at, 2);
  return name.starts_with("::") ? name.substr(2) : name;
}

std::string name_with_file(const Frame& frame) {
  const std::size_t lambda =
      std::min(frame.function.find("::{lambda"), frame.function.find("::$_"));
  const std::string name = lambda != std::string::npos && short_name(frame.function) == "a lambda"
                               ? "a lambda in " + short_name(frame.function.substr(0, lambda))
                               : short_name(frame.function);
  return name + " (" + frame.file.substr(frame.file.rfind('/') + 1) + ')';
}

std::string text_of(const Frame& frame) {
  const std::string function = frame.function.empty() ? "?" : short_name(frame.function);
  return frame.line != 0 ? fmt::format("at {}:{}, in {}", frame.path(), frame.line, function)
                         : fmt::format("in {}, of {}", function, frame.module);
}

std::string SourceLines::at(const Frame& frame) {
  const auto [entry, is_new] = by_file_.try_emplace(frame.file);
  std::ifstream file(is_new ? frame.file : "");
  for (std::string line; std::getline(file, line);) entry->second.push_back(line);
  if (frame.line == 0 || frame.line > entry->second.size()) return "";
  const std::string& line = entry->second[frame.line - 1];
  return std::string(kernel::trimmed(std::string_view(line).substr(0, line.find("//"))));
}

Names::Names(const Story& story)
    : story_(story), symbols_(story.modules), wrappers_(story, symbols_) {
  for (const Step& step : story.steps) {
    if (step.thing.kind != "memory")
      kinds_[{step.thing.address, step.thing.life}] = step.thing.kind;
  }
}

std::string Names::name_of_thread(ThreadId thread) const {
  const auto given = story_.names.find(thread);
  return name_of(thread) + (given != story_.names.end() ? " (" + given->second + ')' : "");
}

std::vector<Frame> Names::frames_of(const Step& step) const {
  std::vector<Frame> frames = symbols_.frames(step.stack);
  wrappers_.mark(frames);
  return frames;
}

std::string Names::text_of(const Step& step) {
  std::string text = step.text;
  if (const std::size_t at = text.find('@'); at != std::string::npos && !step.is_call_of_test)
    text.replace(at, 1, name_of_thing(step.thing));
  return step.times > 1 ? fmt::format("{} (x{})", text, step.times) : text;
}

/// Objects on a stack or the heap have no name of their own, and are numbered as they appear.
std::string Names::name_of_thing(Thing thing) {
  if (const auto number = descriptor_marked_at(number_of(thing.address)))
    return "descriptor " + std::to_string(*number);
  const Place place{thing.address, thing.life};
  if (thing.kind == "memory" && kinds_.contains(place)) thing.kind = kinds_[place];
  if (thing.kind == "variable") thing.kind = "memory";
  std::string& name = names_[{place, thing.kind}];
  if (!name.empty()) return name;
  const auto variable = symbols_.variable_at(number_of(thing.address));
  if (!variable) return name = fmt::format("{} {}", thing.kind, ++numbered_[thing.kind]);
  // Without its namespace, or the function that it is static in, unless another has that name.
  const std::size_t scope = variable->name.rfind("::");
  const std::string brief = variable->name.substr(scope == std::string::npos ? 0 : scope + 2);
  const std::uintptr_t start = number_of(thing.address) - variable->offset;
  name = brief;
  for (int like = 1; variables_.try_emplace(name, start).first->second != start; ++like)
    name = like == 1 ? short_name(variable->name) : fmt::format("{} ({})", brief, like);
  return name = variable->offset == 0 ? name : fmt::format("{}+{}", name, variable->offset);
}

}  // namespace lockstep::explore
