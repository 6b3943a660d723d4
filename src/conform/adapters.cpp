#include "conform/adapters.hpp"

#include <cstdlib>

#include "cli/program.hpp"
#include "support/input_error.hpp"

namespace lockstep::conform {
namespace {

using check::InputError;
namespace fs = std::filesystem;

std::string jvm_options() {
  return '@' + (cli::data_folder() / "spec" / "ports" / "jdk" / "jvm.options").string();
}

/// `jars` are Debian's. Any on `CLASSPATH` come first.
process::Command compile_java(const fs::path& source, const std::vector<std::string>& jars,
                              const fs::path& scratch) {
  std::string path = scratch;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): never set
  if (const char* own = std::getenv("CLASSPATH")) path += std::string(":") + own;
  for (const std::string& jar : jars) path += ":/usr/share/java/" + jar + ".jar";
  const fs::path shared = source.parent_path().parent_path() / "jdk" / "Adapter.java";
  const auto compiled =
      process::run({"javac", "-proc:none", "-cp", path, "-d", scratch, shared, source});
  if (compiled.status != 0)
    throw InputError("the adapter does not compile; is its pool installed?\n" + compiled.output);
  return {"java", jvm_options(), "-cp", path, source.stem()};
}

process::Command compile_rust(const fs::path& source, const fs::path& scratch) {
  const auto compiled = process::run(
      {"rustc", "--edition", "2024", "--cfg", "lockstep", "-O", source, "-o", scratch / "adapter"});
  if (compiled.status != 0)
    throw InputError("the adapter does not compile; it needs Rust 1.88 or later\n" +
                     compiled.output);
  return {scratch / "adapter"};
}

Adapter shipped(const std::string& name, const std::string& bug, const fs::path& scratch) {
  if (name == "cpp" && bug.empty()) return {{process::sibling("lockstep-adapter")}};
  if (name == "cpp")
    return {{process::sibling("lockstep-adapter-bugs"), find_entry(cli::catalogue(), bug).name}};
  const fs::path folder = cli::data_folder() / "spec" / "ports" / name;
  const fs::path faults = folder / "known-faults.json";
  if (name == "jdk") return {{"java", jvm_options(), folder / "Adapter.java"}, faults};
  if (name == "rust") return {compile_rust(folder / "adapter.rs", scratch)};
  if (name == "ruby") return {{"ruby", folder / "adapter.rb"}, faults};
  if (name == "tomcat")
    return {compile_java(folder / "Tomcat.java", {"tomcat10-util", "tomcat10-juli"}, scratch),
            faults};
  if (name == "jboss")
    return {compile_java(folder / "Jboss.java",
                         {"jboss-threads", "jboss-logging", "wildfly-common"}, scratch),
            faults};
  throw InputError(check::unknown("port", name, {"cpp", "rust", "jdk", "ruby", "tomcat", "jboss"}));
}

}  // namespace

Adapter choose_adapter(const cli::Arguments& arguments, const fs::path& scratch) {
  if (arguments.operands.empty() == arguments.after_dashes.empty())
    throw InputError("give either cpp, rust, jdk, ruby, tomcat or jboss, or -- COMMAND...");
  const std::string name =
      arguments.operands.empty() ? "" : check::lower_case(arguments.operands[0]);
  if (!arguments.bug.empty() && name != "cpp") throw InputError("--bug is only for cpp");
  Adapter adapter =
      name.empty() ? Adapter{arguments.after_dashes} : shipped(name, arguments.bug, scratch);
  if (!arguments.known_faults.empty()) adapter.known_faults = arguments.known_faults;
  return adapter;
}

}  // namespace lockstep::conform
