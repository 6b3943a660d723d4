#include "check/catalogue.hpp"

#include <algorithm>
#include <set>

#include "check/files.hpp"
#include "check/json_input.hpp"

namespace lockstep::check {
namespace {

namespace fs = std::filesystem;

Entry load_entry(const fs::path& path, bool harmless) {
  const std::string text = read_file(path);
  try {
    const Json json = parse_json(text);
    const Field root(json);
    root.allow_only({"promise", "about", "changes"});
    Entry entry{path.stem(),
                harmless ? "" : root.at("promise").text(),
                root.at("about").text(),
                {},
                path.parent_path() / "pinned" / path.filename()};
    for (const Field& change : root.at("changes").items()) {
      change.allow_only({"file", "after", "find", "replace"});
      entry.changes.push_back({change.at("file").text(), change.at("after").text(),
                               change.at("find").text(), change.at("replace").text()});
    }
    return entry;
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
}

}  // namespace

std::vector<Entry> load_catalogue(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const bool harmless : {false, true}) {
    const fs::directory_iterator listing(harmless ? folder / "harmless" : folder);
    for (const fs::path& path : std::set<fs::path>(begin(listing), end(listing))) {
      if (path.extension() == ".json") entries.push_back(load_entry(path, harmless));
    }
  }
  return entries;
}

const Entry& find_entry(const std::vector<Entry>& catalogue, std::string_view name) {
  const auto found = std::ranges::find(catalogue, lower_case(name), &Entry::name);
  if (found != catalogue.end()) return *found;
  std::vector<std::string_view> names(catalogue.size());
  std::ranges::transform(catalogue, names.begin(), &Entry::name);
  throw InputError(unknown("bug", name, names));
}

}  // namespace lockstep::check
