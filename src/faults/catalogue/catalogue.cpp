#include "faults/catalogue/catalogue.hpp"

#include <algorithm>
#include <set>

#include "support/json_input.hpp"
#include "support/text_file.hpp"

namespace lockstep::check {
namespace {

namespace fs = std::filesystem;

CatalogueEntry load_entry(const fs::path& path, bool harmless) {
  const std::string text = read_file(path);
  try {
    const auto json = parse_json(text);
    const Field root(*json);
    root.allow_only({"promise", "about", "changes", "same_as", "alarm"});
    CatalogueEntry entry{path.stem(),
                         harmless ? "" : root.at("promise").text(),
                         root.at("about").text(),
                         {},
                         path.parent_path() / "pinned" / path.filename()};
    if (const auto alarm = root.find("alarm")) entry.alarm = alarm->text();
    if (const auto original = root.find("same_as")) {
      entry.same_as = original->text();
      entry.changes = load_entry(path.parent_path() / (entry.same_as + ".json"), harmless).changes;
      return entry;
    }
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

std::vector<CatalogueEntry> load_catalogue(const fs::path& folder) {
  std::vector<CatalogueEntry> entries;
  for (const std::string_view part : {"", "harmless", "alarms"}) {
    const bool harmless = !part.empty();
    const fs::directory_iterator listing(folder / part);
    for (const fs::path& path : std::set<fs::path>(begin(listing), end(listing))) {
      if (path.extension() == ".json") entries.push_back(load_entry(path, harmless));
    }
  }
  return entries;
}

std::optional<std::string> replacement_of(const fs::path& folder, const std::string& name) {
  const auto json = parse_json(read_file(folder / "retired" / "entries.json"));
  const auto entry = Field(*json).find(lower_case(name));
  return entry ? std::optional(entry->text()) : std::nullopt;
}

const CatalogueEntry& find_entry(const std::vector<CatalogueEntry>& catalogue,
                                 std::string_view name) {
  const auto found = std::ranges::find(catalogue, lower_case(name), &CatalogueEntry::name);
  if (found != catalogue.end()) return *found;
  std::vector<std::string_view> names(catalogue.size());
  std::ranges::transform(catalogue, names.begin(), &CatalogueEntry::name);
  throw InputError(unknown("bug", name, names));
}

}  // namespace lockstep::check
