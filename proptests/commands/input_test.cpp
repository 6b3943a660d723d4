// Bad input exits with 2 and names the file, the place and the cause.
#include "command.hpp"

namespace lockstep::tests {
namespace {

using Input = Command;

std::string with_clients(const std::string& clients) {
  return R"({"pool": {"core": 1, "max": 1}, "clients": )" + clients + '}';
}

TEST_F(Input, ABadScenarioIsRefusedWithItsPlaceAndCause) {
  const std::vector<std::array<std::string, 3>> cases{
      {"{\n\"pool\": {,}}", "line 2", "broken JSON"},
      {"", "line 1", "broken JSON"},
      {R"({"pool": {"cor": 1}, "clients": [[]]})", "pool", "did you mean \"core\""},
      {R"({"pool": {"core": 1, "core": 1}})", "pool", "twice"},
      {R"({"pool": {"core": 2, "max": 1}, "clients": [[]]})", "pool.core", "above"},
      {R"({"pool": {"core": -1, "max": 1}, "clients": [[]]})", "pool.core", "number"},
      {with_clients(R"([["exceute a"]])"), "clients[0][0]", "did you mean \"execute\""},
      {with_clients(R"([["execute a"], ["execute a"]])"), "clients[1][0]", "twice"},
      {with_clients(R"([["execute"]])"), "clients[0][0]", "takes"},
      {with_clients(R"([["get a"]])"), "clients[0][0]", "\"a\""},
      {with_clients(R"([["throw"]])"), "clients[0][0]", "task"},
      {with_clients('[' + repeat("[],", 16) + "[]]"), "clients", "limit is 16"},
      {with_clients("[[" + repeat("\"shutdown\",", 2000) + "\"shutdown\"]]"), "clients[0][2000]",
       "limit is 2000"},
      {with_clients(repeat("[", 100'000)), "clients", "limit"},
      {with_clients("[[]]") + std::string(1 << 20, ' '), "too large", "limit"}};
  for (const auto& [text, place, cause] : cases)
    expect(run({"check", file(text)}), 2, {"given.json", place, cause});
}

TEST_F(Input, AFileAsPeopleSaveItMeansTheSame) {
  const auto steps = [](const std::string& name) {
    return json({"check", name, "--seed", "1", "--schedules", "50"}, 0)["steps"];
  };
  const auto clean = steps(file(with_clients(R"([["execute a", "shutdown"]])")));
  EXPECT_EQ(
      steps(file(
          "\xEF\xBB\xBF// A comment.\r\n\r\n{\"Pool\": {\"CORE\": 1, /* too */ \"max\": 1},\r\n"
          "\"clients\": [[\" Execute  a \", \"SHUTDOWN\"]]}\r\n")),
      clean);
}

TEST_F(Input, BadUsageIsRefused) {
  expect(run({"chekc"}), 2, {"did you mean \"check\""});
  expect(run({"check", "--bug", "jdk-backout"}), 2, {"did you mean \"jdk-back-out\""});
  expect(run({"check", "--time", "soon"}), 2, {"--time"});
  expect(run({"check", "--seed", "-1"}), 2, {"--seed"});
  expect(run({"check", "--shard", "5/4"}), 2, {"--shard"});
  expect(run({"check", "--strategy", "exhaustive"}), 2, {"needs a scenario"});
  expect(run({"check", path("absent.json")}), 2, {"absent.json"});
  expect(run({"check", "--save", path("no/folder.json")}), 2, {"folder.json"});
  EXPECT_TRUE(json({"check", "--jobs", "0"}, 2).contains("error"));
}

TEST_F(Input, ADamagedTokenIsRefused) {
  const std::string token = json({"bugs", "jdk-back-out"}, 0)["bugs"][0]["replay"];
  for (std::size_t i = 0; i < token.size(); ++i) {
    std::string changed = token;
    changed[i] = token[i] == '7' ? '8' : '7';
    expect(run({"replay", changed}), 2, {"damaged"});
    expect(run({"replay", token.substr(0, i) + token.substr(i + 1)}), 2, {"damaged"});
  }
}

}  // namespace
}  // namespace lockstep::tests
