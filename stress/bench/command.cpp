// `lockstep bench`: every load on every pool that can take it, and a table of the medians.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <array>
#include <ctime>
#include <map>

#include "cli/program.hpp"
#include "stress/bench/machine.hpp"
#include "support/input_error.hpp"
#include "support/json.hpp"

namespace lockstep::bench {
namespace {

template <double (*Measure)(const Load&)>
Cost with_processor_time(const Load& load) {
  const std::clock_t before = std::clock();
  const double elapsed = Measure(load);
  return {elapsed, static_cast<double>(std::clock() - before) * 1e9 / CLOCKS_PER_SEC / load.tasks};
}

struct Pool {
  std::string_view name;
  Cost (*measure)(const Load&);

  [[nodiscard]] bool can_take(const Load& load) const {
    if (name == "lockstep" || load.is_ours_alone()) return name == "lockstep";
    if (load.has_timers()) return name == "jdk" || name == "asio";
    if (load.shape == Shape::then_chain || load.is_composed()) return name == "jdk";
    if (load.shape == Shape::resumptions || load.via != Via::pool) return name == "asio";
    if (load.is_fork_join()) return name == "tbb";
    // Only the JDK's has a future and bounded queues of its own.
    if (name == "jdk") return load.shape != Shape::spaced;
    return load.shape != Shape::future && load.queue == Queue::unbounded;
  }
};

constexpr std::array<Pool, 5> pools{{{"lockstep", with_processor_time<measure_lockstep>},
                                     {"jdk", measure_jdk},
                                     {"asio", with_processor_time<measure_asio>},
                                     {"tbb", with_processor_time<measure_tbb>},
                                     {"plain", with_processor_time<measure_plain>}}};

std::string name_of(const Load& load, const Pool& pool) {
  return fmt::format("{}/{}", load.name, pool.name);
}

void register_all(int repetitions) {
  for (const Load& load : loads()) {
    for (const Pool& pool : pools) {
      if (!pool.can_take(load)) continue;
      const auto run = [&](benchmark::State& state) {
        while (state.KeepRunning()) {
          const MachineState machine(load.machine);
          const Cost cost = pool.measure(load);
          state.SetIterationTime(cost.elapsed * 1e-9);
          state.counters["processor"] = cost.processor;
        }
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
      insert(times_[run.run_name.function_name], run.GetAdjustedRealTime());
      insert(processor_times_[run.run_name.function_name], run.counters.at("processor"));
    }
  }

  void print() const {
    fmt::print(
        "Nanoseconds a task: the median, half the interquartile range, and (processor "
        "time).\n\n{:<28}",
        "load");
    for (const Pool& pool : pools) fmt::print("{:>24}", pool.name);
    fmt::print("  best peer / ours\n");
    for (const Load& load : loads()) {
      if (std::ranges::none_of(pools, [&](const Pool& pool) { return find(load, pool); })) continue;
      fmt::print("{:<28}", load.name);
      for (const Pool& pool : pools) {
        const Times* times = find(load, pool);
        fmt::print("{:>24}", times == nullptr
                                 ? "-"
                                 : fmt::format("{:.0f} ±{:2.0f}% ({:.0f})", median(*times),
                                               100 * spread(*times), processor_time(load, pool)));
      }
      fmt::print("{:>18}\n", ratio(load) == 0 ? "-" : fmt::format("{:.2f}", ratio(load)));
    }
  }

  void print_json() const {
    Json results = Json::array();
    for (const Load& load : loads()) {
      for (const Pool& pool : pools) {
        const Times* times = find(load, pool);
        if (times == nullptr) continue;
        Json json{{"load", load.name}, {"pool", pool.name}};
        json.update({{"nanoseconds", median(*times)}, {"spread", spread(*times)}});
        json["processor_nanoseconds"] = processor_time(load, pool);
        if (&pool == pools.data() && ratio(load) != 0) json["ratio"] = ratio(load);
        results.push_back(json);
      }
    }
    fmt::print("{}\n", json_text(Json{{"results", results}}));
  }

 private:
  using Times = std::vector<double>;  ///< Sorted.

  static void insert(Times& times, double time) {
    times.insert(std::ranges::lower_bound(times, time), time);
  }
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

  [[nodiscard]] double processor_time(const Load& load, const Pool& pool) const {
    return median(processor_times_.at(name_of(load, pool)));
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
  std::map<std::string, Times> processor_times_;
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
