#include <cstring>

#include "subjects.hpp"

int main(int argc, char** argv) {
  for (const auto* program = subjects::Program::first; program != nullptr && argc > 1;
       program = program->next) {
    if (std::strcmp(program->name, argv[1]) != 0) continue;
    program->body(argc > 2);
    return 0;
  }
  return 2;
}
