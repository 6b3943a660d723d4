#include "explore/symbols.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <sstream>
#include <system_error>

#include "explore/memory.hpp"
#include "explore/process.hpp"
#include "process/child.hpp"

namespace lockstep::explore {

std::string Frame::source() const {
  return fmt::format("{}:{}", std::filesystem::path(file).filename().string(), line);
}

Symbols::Symbols(const Story& story) {
  for (const auto* steps : {&story.steps, &story.waits, &story.culprits}) {
    for (const Step& step : *steps) {
      for (const std::uintptr_t address : step.stack) {
        if (is_in_executable(address)) frames_[address];
      }
    }
  }
  const std::string executable = std::filesystem::read_symlink("/proc/self/exe");
  try {
    read_lines(executable);
    read_variables(executable);
  } catch (const std::system_error& error) {
    print(fmt::format("lockstep: the report has no source lines: {}\n", error.what()),
          /*is_error=*/true);
  }
}

void Symbols::read_lines(const std::string& executable) {
  process::Command command{"addr2line",  "--addresses", "--functions", "--inlines",
                           "--demangle", "--exe",       executable};
  for (const auto& [address, frames] : frames_)
    command.push_back(fmt::format("{:x}", address - executable_base()));
  std::istringstream lines(process::run(command, process::Errors::dropped).output);
  std::vector<Frame>* frames = nullptr;
  // An address, and then a function and a place for each inlined call.
  for (std::string function, place; std::getline(lines, function);) {
    if (function.starts_with("0x")) {
      frames = &frames_[std::stoull(function, nullptr, 16) + executable_base()];
    } else if (frames != nullptr && std::getline(lines, place)) {
      const std::size_t colon = place.rfind(':');
      const auto line = std::strtoul(place.c_str() + colon + 1, nullptr, 10);
      frames->push_back({function, std::filesystem::path(place.substr(0, colon)).lexically_normal(),
                         static_cast<std::uint32_t>(line)});
    }
  }
}

void Symbols::read_variables(const std::string& executable) {
  std::istringstream lines(
      process::run({"nm", "--demangle", "--print-size", "--defined-only", executable},
                   process::Errors::dropped)
          .output);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::uintptr_t address = 0;
    Variable variable{};
    std::string type;
    if (!(words >> std::hex >> address >> variable.size >> type) || type.size() != 1) continue;
    std::getline(words >> std::ws, variable.name);
    // Without its namespace, or the function that it is static in.
    if (const std::size_t scope = variable.name.rfind("::"); scope != std::string::npos)
      variable.name.erase(0, scope + 2);
    variables_[address + executable_base()] = variable;
  }
}

std::vector<Frame> Symbols::frames(const Stack& stack) const {
  std::vector<Frame> all;
  for (const std::uintptr_t address : stack) {
    if (const auto found = frames_.find(address); found != frames_.end())
      all.insert(all.end(), found->second.begin(), found->second.end());
  }
  return all;
}

std::optional<std::string> Symbols::variable_at(const void* address) const {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  auto found = variables_.upper_bound(at);
  if (found == variables_.begin()) return std::nullopt;
  const auto& [start, variable] = *--found;
  if (at >= start + variable.size) return std::nullopt;
  return at == start ? variable.name : fmt::format("{}+{}", variable.name, at - start);
}

}  // namespace lockstep::explore
