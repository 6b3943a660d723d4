// The argument, from 0 to 4, chooses the rejection policy.
#include "../library/asio_server.hpp"

int main(int /*count*/, char** arguments) {
  const auto policy = lockstep::tests::every_policy().at(std::stoul(arguments[1]));
  return lockstep::tests::serves_under(policy, 2) ? 0 : 1;
}
