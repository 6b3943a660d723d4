// The catalogue of bugs in proptests/bugs. docs/bugs.md gives the format.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::check {

/// Replaces the first `find` after the only `after` in `file`. Both are code: comments are not
/// searched.
struct Change {
  std::string file;
  std::string after;
  std::string find;
  std::string replace;
};

struct CatalogueEntry {
  std::string name;
  std::string promise;  ///< Empty for a guard whose loss alone breaks none.
  std::string about;
  std::vector<Change> changes;
  std::filesystem::path pinned;  ///< A saved run that shows the bug.
  std::string same_as{};         ///< The entry whose change this one repeats, if any.
  std::string alarm{};  ///< For an entry that is there to make the model object: what it says.

  [[nodiscard]] bool is_harmless() const { return promise.empty(); }
  [[nodiscard]] bool trips_alarm() const { return !alarm.empty(); }
};

/// In order of name, then the harmless ones, then those for alarms.
std::vector<CatalogueEntry> load_catalogue(const std::filesystem::path& folder);

/// Nothing unless a release had an entry of this name that is gone. Then the name of the entry that
/// replaced it, which is empty if none did.
std::optional<std::string> replacement_of(const std::filesystem::path& folder,
                                          const std::string& name);

/// Throws `InputError`, with the nearest name, if there is none.
const CatalogueEntry& find_entry(const std::vector<CatalogueEntry>& catalogue,
                                 std::string_view name);

}  // namespace lockstep::check
