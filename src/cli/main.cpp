#include <algorithm>
#include <cstdio>
#include <exception>
#include <span>

#include "check/json_output.hpp"
#include "cli/arguments.hpp"

int main(int argc, char** argv) {
  using namespace lockstep;  // NOLINT(google-build-using-namespace): our own
  try {
    const auto arguments = cli::parse_arguments(argc, argv);
    return arguments ? cli::run(*arguments) : cli::exit_holds;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lockstep: %s\n", error.what());
    if (std::count(argv, argv + argc, std::string_view("--json")) > 0) {
      std::puts(check::JsonObject().add("error", error.what()).text().c_str());
    }
    return cli::exit_bad_input;
  }
}
