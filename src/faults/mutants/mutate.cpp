// Writes a copy of the library with every mutant in it, each behind a run-time switch, and their
// list.
#include "faults/mutants/mutant.hpp"
#include "faults/mutants/mutated_file.hpp"
#include "faults/mutants/switch.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace lockstep::mutants {
namespace {

namespace fs = std::filesystem;

void mutate_all(const fs::path& library, const fs::path& copy) {
  std::vector<std::string> list;
  for (const fs::path& file : check::headers_in(library)) {
    // The checks that get the mutants do not use Asio.
    if (file == "asio.hpp") {
      check::update_file(copy / "lockstep" / file, check::read_file(library / file));
      continue;
    }
    MutatedFile mutated(file, check::read_file(library / file), list);
    change_conditions_and_drop_calls(mutated);
    weaken_synchronisation(mutated);
    if (is_concurrent(file.generic_string())) swap_statements(mutated);
    check::update_file(copy / "lockstep" / file, mutated.text());
  }
  if (list.size() > most_mutants) throw check::InputError("raise most_mutants in switch.hpp");
  std::string text =
      "#include \"faults/mutants/mutant.hpp\"\n\nstatic constexpr lockstep::mutants::Mutant all[] "
      "= {\n";
  for (const std::string& entry : list) text += entry;
  check::update_file(copy / "list.cpp", text +
                                            "};\n\nstd::span<const lockstep::mutants::Mutant> "
                                            "lockstep::mutants::all_mutants() { return all; }\n");
}

}  // namespace
}  // namespace lockstep::mutants

int main(int argc, char** argv) try {
  if (argc != 3) throw lockstep::check::InputError("usage: lockstep-mutate LIBRARY COPY");
  lockstep::mutants::mutate_all(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
