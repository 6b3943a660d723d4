// Writes a copy of the library with every entry of the catalogue in it, each behind a run-time
// switch. No line moves, so a report's line numbers are those of the source that ships.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "faults/catalogue/catalogue.hpp"
#include "faults/catalogue/source_text.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace {

namespace fs = std::filesystem;
using namespace lockstep::check;  // NOLINT(google-build-using-namespace): our own

/// How many lines of code a change may lie from its anchor, so that it cannot drift to a lookalike.
constexpr std::size_t most_lines = 14;

std::size_t lines_of_code(std::string_view text) {
  std::size_t lines = 0;
  for (std::size_t at = 0; (at = text.find_first_not_of(" \n", at)) < text.size();
       at = text.find('\n', at))
    ++lines;
  return lines;
}

std::size_t locate(const std::string& source, const CatalogueEntry& entry, const Change& change) {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("{} no longer applies to {}: {}", entry.name, change.file, cause));
  };
  const std::size_t anchor = source.find(change.after);
  if (anchor == std::string::npos || anchor != source.rfind(change.after)) {
    refuse(in_quotes(change.after) + " must be there exactly once");
  }
  const std::size_t at = source.find(without_comments(change.find), anchor);
  const auto between = std::string_view(source).substr(anchor, at - anchor);
  if (at == std::string::npos || lines_of_code(between) > most_lines) {
    refuse(in_quotes(change.find) + " does not follow " + in_quotes(change.after));
  }
  return at;
}

std::string plant(std::string source, const fs::path& file,
                  const std::vector<CatalogueEntry>& entries) {
  const std::string code = without_comments(source);
  std::vector<Insertion> insertions;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (const Change& change : entries[i].changes) {
      if (change.file != file.filename()) continue;
      const std::size_t at = locate(code, entries[i], change);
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
  return "namespace lockstep::planted { extern int active; }\n#line 1\n" +
         with_insertions(std::move(source), std::move(insertions));
}

std::string switch_source(const std::vector<CatalogueEntry>& entries) {
  std::string text =
      "#include \"faults/catalogue/bug_switch.hpp\"\n"
      "namespace lockstep::planted { int active = -1; }\n"
      "bool lockstep::check::switch_on(std::string_view bug) {\n  planted::active = -1;\n";
  for (std::size_t i = 0; i < entries.size(); ++i) {
    text += fmt::format("  if (bug == {}) planted::active = {};\n", in_quotes(entries[i].name), i);
  }
  return text + "  return bug.empty() || planted::active >= 0;\n}\n";
}

void plant_all(const fs::path& catalogue, const fs::path& library, const fs::path& copy) {
  const std::vector<CatalogueEntry> entries = load_catalogue(catalogue);
  std::vector<std::string> files;
  for (const fs::path& file : headers_in(library)) {
    files.push_back(file.filename());
    update_file(copy / "lockstep" / file, plant(read_file(library / file), file, entries));
  }
  for (const CatalogueEntry& entry : entries) {
    for (const Change& change : entry.changes) {
      if (std::ranges::count(files, change.file) == 1) continue;
      throw InputError(entry.name + " no longer applies: there is no " + change.file);
    }
  }
  update_file(copy / "switch.cpp", switch_source(entries));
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
