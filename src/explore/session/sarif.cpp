#include "explore/session/sarif.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "support/json.hpp"

namespace lockstep::explore {
namespace {

/// A file under the working folder stays relative, so that a service finds it in its own checkout.
std::string uri_of(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char c : path) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                          std::string_view("/-._~").find(c) != std::string_view::npos;
    uri += is_plain ? std::string{c} : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return uri;
}

/// Braces in a message mark its arguments, and brackets a link.
Json message_of(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '{' || c == '}') escaped += c;
    if (c == '[' || c == ']') escaped += '\\';
    escaped += c;
  }
  return {{"text", escaped}};
}

Json location_of(const Json& frame) {
  Json location{{"logicalLocations", Json::array({{{"fullyQualifiedName", frame["function"]}}})}};
  if (frame["line"] == 0) return location;
  location["physicalLocation"] = {{"artifactLocation", {{"uri", uri_of(frame["file"])}}},
                                  {"region", {{"startLine", frame["line"]}}}};
  return location;
}

Json result_of(const Finding& finding, const Settings& settings) {
  Json result{{"ruleId", finding.kind},
              {"level", "error"},
              {"message", message_of(finding.headline() + "\n\n" + finding.details + '\n' +
                                     finding.command(settings))},
              {"locations", Json::array()},
              {"stacks", Json::array()}};
  if (!finding.fingerprint.empty())
    result["partialFingerprints"] = {{"lockstep/v1", finding.fingerprint}};
  for (const Json& stack : finding.stacks_as_json()) {
    Json frames = Json::array();
    for (const Json& frame : stack["frames"]) {
      frames.push_back({{"location", location_of(frame)}, {"module", frame["module"]}});
      if (frame["is_users"] && result["locations"].empty())
        result["locations"].push_back(location_of(frame));
    }
    const Json whole{{"message", message_of(stack["what"])}, {"frames", frames}};
    if (std::ranges::count(result["stacks"], whole) == 0) result["stacks"].push_back(whole);
  }
  return result;
}

}  // namespace

std::string sarif_of(const std::vector<Finding>& findings, bool is_whole,
                     const Settings& settings) {
  Json rules = Json::array();
  Json results = Json::array();
  for (std::set<std::string> kinds; const Finding& finding : findings) {
    if (kinds.insert(finding.kind).second) rules.push_back({{"id", finding.kind}});
    results.push_back(result_of(finding, settings));
  }
  const Json run{{"tool", {{"driver", {{"name", "Lockstep"}, {"rules", rules}}}}},
                 {"invocations", Json::array({{{"executionSuccessful", is_whole}}})},
                 {"results", results}};
  return json_text({{"version", "2.1.0"}, {"runs", Json::array({run})}}, 4) + '\n';
}

}  // namespace lockstep::explore
