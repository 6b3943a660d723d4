// Writes a copy of the library with every entry of the catalogue in it, each behind a run-time
// switch. No line moves, so a report's line numbers are those of the source that ships.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <tuple>
#include <utility>

#include "check/catalogue.hpp"
#include "check/files.hpp"
#include "check/input_error.hpp"

namespace {

namespace fs = std::filesystem;
using namespace lockstep::check;  // NOLINT(google-build-using-namespace): our own

/// How far a change may lie from its anchor, so that it cannot drift to a lookalike.
constexpr std::size_t most_lines = 8;

struct Insertion {
  std::size_t at;
  std::ptrdiff_t order;  ///< Among those at one place, so that changes nest.
  std::string text;
};

std::size_t locate(const std::string& source, const Entry& entry, const Change& change) {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("{} no longer applies to {}: {}", entry.name, change.file, cause));
  };
  const std::size_t anchor = source.find(change.after);
  if (anchor == std::string::npos || anchor != source.rfind(change.after)) {
    refuse(in_quotes(change.after) + " must be there exactly once");
  }
  const std::size_t at = source.find(change.find, anchor);
  const auto between = std::string_view(source).substr(anchor, at - anchor);
  if (at == std::string::npos || std::cmp_greater(std::ranges::count(between, '\n'), most_lines)) {
    refuse(in_quotes(change.find) + " does not follow " + in_quotes(change.after));
  }
  return at;
}

std::string plant(std::string source, const fs::path& file, const std::vector<Entry>& entries) {
  std::vector<Insertion> insertions;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (const Change& change : entries[i].changes) {
      if (change.file != file.filename()) continue;
      const std::size_t at = locate(source, entries[i], change);
      const bool is_statement = change.find.ends_with(';');
      const std::string on = fmt::format("::lockstep::planted::active == {}", i);
      const auto rank = static_cast<std::ptrdiff_t>((change.find.size() * entries.size()) + i);
      insertions.push_back({at, -rank,
                            is_statement
                                ? fmt::format("{{ if ({}) {{ {} }} else {{ ", on, change.replace)
                                : fmt::format("({} ? ({}) : (", on, change.replace)});
      insertions.push_back({at + change.find.size(), rank, is_statement ? " } }" : "))"});
    }
  }
  std::ranges::sort(insertions, std::greater(),
                    [](const auto& i) { return std::tie(i.at, i.order); });
  for (const Insertion& insertion : insertions) source.insert(insertion.at, insertion.text);
  return "namespace lockstep::planted { extern int active; }\n#line 1\n" + source;
}

std::string switch_source(const std::vector<Entry>& entries) {
  std::string text =
      "#include \"check/bug_switch.hpp\"\n"
      "namespace lockstep::planted { int active = -1; }\n"
      "bool lockstep::check::switch_on(std::string_view bug) {\n  planted::active = -1;\n";
  for (std::size_t i = 0; i < entries.size(); ++i) {
    text += fmt::format("  if (bug == {}) planted::active = {};\n", in_quotes(entries[i].name), i);
  }
  return text + "  return bug.empty() || planted::active >= 0;\n}\n";
}

/// Leaves an unchanged file alone, so that editing an entry's words compiles nothing.
void update(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  if (!fs::exists(path) || read_file(path) != text) write_file(path, text);
}

void plant_all(const fs::path& catalogue, const fs::path& library, const fs::path& copy) {
  const std::vector<Entry> entries = load_catalogue(catalogue);
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(library)) {
    const fs::path& file = entry.path();
    if (file.extension() != ".hpp") continue;
    files.push_back(file.filename());
    update(copy / "lockstep" / file.lexically_relative(library),
           plant(read_file(file), file, entries));
  }
  for (const Entry& entry : entries) {
    for (const Change& change : entry.changes) {
      if (std::ranges::count(files, change.file) == 1) continue;
      throw InputError(entry.name + " no longer applies: there is no " + change.file);
    }
  }
  update(copy / "switch.cpp", switch_source(entries));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw InputError("usage: lockstep-plant CATALOGUE LIBRARY COPY");
  plant_all(argv[1], argv[2], argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
