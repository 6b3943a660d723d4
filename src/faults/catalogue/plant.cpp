// Writes a copy of the library with every entry of the catalogue in it, each behind a run-time
// switch. No line moves, so a report's line numbers are those of the source that ships.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <regex>
#include <set>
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

/// Throws why the change no longer applies.
std::size_t locate(const std::string& code, const Change& change) {
  const std::size_t anchor = code.find(change.after);
  if (anchor == std::string::npos || anchor != code.rfind(change.after))
    throw InputError(in_quotes(change.after) + " must be there exactly once");
  const std::size_t at = code.find(without_comments(change.find), anchor);
  const auto between = std::string_view(code).substr(anchor, at - anchor);
  if (at == std::string::npos || lines_of_code(between) > most_lines)
    throw InputError(in_quotes(change.find) + " does not follow " + in_quotes(change.after));
  return at;
}

std::set<std::string> matches(const std::string& text, const std::regex& pattern) {
  return {std::sregex_token_iterator(text.begin(), text.end(), pattern, 1), {}};
}

/// Empty if the entry applies. `code` is by file name, and `all_code` is that of every file.
std::string find_why_stale(const CatalogueEntry& entry,
                           const std::map<std::string, std::string>& code,
                           const std::string& all_code) {
  // A function or a member that has been renamed would keep the copy from compiling.
  static const std::regex used(R"((\b[a-z]\w*(?:_\b|(?=\())))");
  for (const Change& change : entry.changes) {
    try {
      if (!code.contains(change.file)) throw InputError("there is no such file");
      locate(code.at(change.file), change);
      for (const std::string& name : matches(change.replace, used)) {
        if (all_code.find(name) == std::string::npos)
          throw InputError("the library has no " + name);
      }
    } catch (const InputError& cause) {
      return fmt::format("{} no longer applies to {}: {}", entry.name, change.file, cause.what());
    }
  }
  return "";
}

std::string plant(std::string source, const fs::path& file,
                  const std::vector<CatalogueEntry>& entries) {
  const std::string code = without_comments(source);
  std::vector<Insertion> insertions;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (const Change& change : entries[i].changes) {
      if (change.file != file.filename()) continue;
      const std::size_t at = locate(code, change);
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

std::string switch_source(const std::vector<CatalogueEntry>& entries,
                          const std::map<std::string, std::string>& stale) {
  std::string text =
      "#include \"faults/catalogue/bug_switch.hpp\"\n"
      "namespace lockstep::planted { int active = -1; }\n"
      "bool lockstep::check::switch_on(std::string_view bug) {\n  planted::active = -1;\n";
  for (std::size_t i = 0; i < entries.size(); ++i) {
    text += fmt::format("  if (bug == {}) planted::active = {};\n", in_quotes(entries[i].name), i);
  }
  text +=
      "  return bug.empty() || planted::active >= 0;\n}\n"
      "std::string_view lockstep::check::why_stale([[maybe_unused]] std::string_view bug) {\n";
  for (const auto& [name, cause] : stale)
    text += fmt::format("  if (bug == {}) return R\"cause({})cause\";\n", in_quotes(name), cause);
  return text + "  return {};\n}\n";
}

void plant_all(const fs::path& catalogue, const fs::path& library, const fs::path& copy) {
  std::map<std::string, std::string> code;
  std::string all_code;
  for (const fs::path& file : headers_in(library)) {
    const auto [place, is_new] =
        code.emplace(file.filename(), without_comments(read_file(library / file)));
    if (!is_new) throw InputError("two headers are named " + place->first);
    all_code += place->second;
  }
  std::vector<CatalogueEntry> entries = load_catalogue(catalogue);
  std::map<std::string, std::string> stale;
  for (const CatalogueEntry& entry : entries) {
    if (auto cause = find_why_stale(entry, code, all_code); !cause.empty())
      stale[entry.name] = cause;
  }
  std::erase_if(entries, [&](const CatalogueEntry& entry) { return stale.contains(entry.name); });
  for (const fs::path& file : headers_in(library))
    update_file(copy / "lockstep" / file, plant(read_file(library / file), file, entries));
  update_file(copy / "switch.cpp", switch_source(entries, stale));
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
