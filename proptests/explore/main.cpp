#include "subjects.hpp"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  subjects::programs().at(argv[1])(argc > 2);
}
