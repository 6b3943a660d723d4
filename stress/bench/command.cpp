// `lockstep bench`: every load on every pool that can take it, and a table of the medians.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <map>

#include "cli/program.hpp"
#include "stress/bench/loads.hpp"
#include "support/input_error.hpp"
#include "support/json_output.hpp"

namespace lockstep::bench {
namespace {

struct Pool {
  std::string_view name;
  double (*measure)(const Load&);
  bool is_an_executor;  ///< It has a future and bounded queues of its own.
};

constexpr std::array<Pool, 5> pools{{{"lockstep", measure_lockstep, true},
                                     {"jdk", measure_jdk, true},
                                     {"asio", measure_asio, false},
                                     {"tbb", measure_tbb, false},
                                     {"plain", measure_plain, false}}};

std::string name_of(const Load& load, const Pool& pool) {
  return fmt::format("{}/{}", load.name, pool.name);
}

void register_all(int repetitions) {
  for (const Load& load : loads) {
    for (const Pool& pool : pools) {
      if (!pool.is_an_executor && (load.shape == Shape::future || load.queue != Queue::unbounded))
        continue;
      if (load.is_ours_alone() && &pool != pools.data()) continue;
      if (load.shape == Shape::spaced && pool.measure == measure_jdk) continue;
      const auto run = [&](benchmark::State& state) {
        while (state.KeepRunning()) state.SetIterationTime(pool.measure(load) * 1e-9);
      };
      benchmark::RegisterBenchmark(name_of(load, pool).c_str(), run)
          ->UseManualTime()
          ->Iterations(1)
          ->Repetitions(repetitions);
    }
  }
}

class Table final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      auto& times = times_[run.run_name.function_name];
      times.insert(std::ranges::lower_bound(times, run.GetAdjustedRealTime()),
                   run.GetAdjustedRealTime());
    }
  }

  void print() const {
    fmt::print("Nanoseconds a task: the median, and half the interquartile range.\n\n{:<19}",
               "load");
    for (const Pool& pool : pools) fmt::print("{:>16}", pool.name);
    fmt::print("  best peer / ours\n");
    for (const Load& load : loads) {
      if (std::ranges::none_of(pools, [&](const Pool& pool) { return find(load, pool); })) continue;
      fmt::print("{:<19}", load.name);
      for (const Pool& pool : pools) {
        const Times* times = find(load, pool);
        fmt::print("{:>16}", times == nullptr ? "-"
                                              : fmt::format("{:.0f} ±{:2.0f}%", median(*times),
                                                            100 * spread(*times)));
      }
      fmt::print("{:>18}\n", ratio(load) == 0 ? "-" : fmt::format("{:.2f}", ratio(load)));
    }
  }

  void print_json() const {
    check::JsonValue results = check::JsonValue::list();
    for (const Load& load : loads) {
      for (const Pool& pool : pools) {
        const Times* times = find(load, pool);
        if (times == nullptr) continue;
        check::JsonValue json = check::JsonValue::object();
        json.add("load", load.name).add("pool", pool.name);
        json.add("nanoseconds", median(*times)).add("spread", spread(*times));
        if (&pool == pools.data() && ratio(load) != 0) json.add("ratio", ratio(load));
        results.add(json);
      }
    }
    fmt::print("{}\n", check::JsonValue::object().add("results", results).text());
  }

 private:
  using Times = std::vector<double>;  ///< Sorted.

  static double median(const Times& times) {
    return (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
  }
  static double spread(const Times& times) {
    const std::size_t quarter = times.size() / 4;
    return (times[times.size() - 1 - quarter] - times[quarter]) / 2 / median(times);
  }

  [[nodiscard]] const Times* find(const Load& load, const Pool& pool) const {
    const auto found = times_.find(name_of(load, pool));
    return found == times_.end() ? nullptr : &found->second;
  }

  /// Zero if a filter left out either side.
  [[nodiscard]] double ratio(const Load& load) const {
    std::vector<double> peers;
    for (std::size_t i = 1; i < pools.size(); ++i) {
      if (const Times* times = find(load, pools[i])) peers.push_back(median(*times));
    }
    const Times* ours = find(load, pools[0]);
    return ours == nullptr || peers.empty() ? 0 : std::ranges::min(peers) / median(*ours);
  }

  std::map<std::string, Times> times_;
};

}  // namespace
}  // namespace lockstep::bench

namespace lockstep::cli {
namespace {

int run_bench(const Arguments& arguments) {
  // Shuffled, so that a slow spell of the machine does not fall on one pool.
  std::string program = "bench";
  std::string shuffle = "--benchmark_enable_random_interleaving=true";
  std::array argv{program.data(), shuffle.data()};
  int argc = argv.size();
  benchmark::Initialize(&argc, argv.data());
  bench::register_all(static_cast<int>(arguments.repetitions));
  bench::Table table;
  if (benchmark::RunSpecifiedBenchmarks(&table,
                                        arguments.filter.empty() ? "." : arguments.filter) == 0) {
    throw check::InputError("--filter " + check::in_quotes(arguments.filter) + " matches no load");
  }
  arguments.json ? table.print_json() : table.print();
  return exit_holds;
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) { return lockstep::cli::run(argc, argv, lockstep::cli::run_bench); }
