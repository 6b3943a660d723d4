#include "explore/threads/machine.hpp"

#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

constexpr int processors = 4;
constexpr std::uint64_t all_processors = (1U << processors) - 1;

constinit rlimit descriptors_at_start{};

struct RandomNumbers {
  kernel::Random random{0};
};

/// Those that the program has set. Only that on descriptors binds it.
struct Limits {
  std::map<int, rlimit> by_resource;

  void inherit_from(const Limits& parent) { by_resource = parent.by_resource; }
};

long get_random(const Call& call) {
  if (const long error = real_call(SYS_getrandom, nullptr, 0, call.get<unsigned>(2))) return error;
  random_bytes(call.get<std::size_t>(1)).copy(call.get<char*>(0), call.get<std::size_t>(1));
  return call.arguments[1];
}

long get_affinity(const Call& call) {
  const Thread* thread = thread_with_id(call.get<pid_t>(0));
  if (call.get<unsigned>(1) == 0 || call.get<unsigned>(1) % sizeof(std::uint64_t) != 0)
    return -EINVAL;
  if (thread == nullptr) return -ESRCH;
  *call.get<std::uint64_t*>(2) = thread->processors & all_processors;
  return sizeof(std::uint64_t);
}

long set_affinity(const Call& call) {
  Thread* thread = thread_with_id(call.get<pid_t>(0));
  if (thread == nullptr) return -ESRCH;
  const std::uint64_t wanted =
      call.get<unsigned>(1) != 0 ? *call.get<const std::uint8_t*>(2) & all_processors : 0;
  if (wanted == 0) return -EINVAL;
  thread->processors = wanted;
  return 0;
}

long get_processor(const Call& call) {
  unsigned processor = execution.self->id % processors;
  while ((this_thread().processors >> processor & 1U) == 0)
    processor = (processor + 1) % processors;
  if (auto* to = call.get<unsigned*>(0)) *to = processor;
  if (auto* node = call.get<unsigned*>(1)) *node = 0;
  return 0;
}

long get_thread_id(const Call& /*call*/) { return execution.self->system_id; }

long get_priority_parameters(const Call& call) {
  *call.get<sched_param*>(1) = {};
  return 0;
}

long change_limit(int resource, const rlimit* wanted, rlimit* before) {
  auto& limits = of_process<Limits>().by_resource;
  rlimit now = descriptors_at_start;
  if (const long error =
          resource == RLIMIT_NOFILE ? 0 : real_call(SYS_prlimit64, 0, resource, nullptr, &now))
    return error;
  if (limits.contains(resource)) now = limits[resource];
  if (wanted != nullptr && wanted->rlim_cur > wanted->rlim_max) return -EINVAL;
  if (wanted != nullptr) limits[resource] = *wanted;
  if (before != nullptr) *before = now;
  return 0;
}

long get_system_figures(const Call& call) {
  if (const long error = real_call(call)) return error;
  auto& figures = *call.get<struct sysinfo*>(0);
  const struct sysinfo real = std::exchange(figures, {});
  figures.uptime = 1000;
  figures.totalram = real.totalram;
  figures.freeram = real.totalram / 2;
  figures.mem_unit = real.mem_unit;
  figures.procs = 1;
  return 0;
}

/// -1 leaves one as it is. A real change would outlast the run.
int change_identity(std::initializer_list<unsigned> wanted, unsigned own) {
  const InMode in_runtime;
  if (std::ranges::all_of(wanted, [&](unsigned id) { return id == own || id == ~0U; })) return 0;
  if (geteuid() == 0) refuse("a change of user or group");
  errno = EPERM;
  return -1;
}

long control_process(const Call& call) {
  constexpr std::size_t longest_name = 15;
  auto* name = call.get<char*>(1);
  switch (call.get<int>(0)) {
    case PR_SET_NAME: this_thread().name.assign(name, strnlen(name, longest_name)); return 0;
    case PR_GET_NAME: name[this_thread().name.copy(name, longest_name)] = '\0'; return 0;
    case PR_SET_DUMPABLE:
    case PR_SET_PDEATHSIG:
    case PR_SET_PTRACER:
    case PR_SET_TIMERSLACK:
    case PR_SET_VMA: return 0;
    case PR_GET_DUMPABLE:
    case PR_GET_TIMERSLACK:
    case PR_CAPBSET_READ: return real_call(call);
    default: refuse("prctl " + std::to_string(call.get<int>(0)));
  }
}

}  // namespace

void prepare_limits() {
  getrlimit(RLIMIT_NOFILE, &descriptors_at_start);
  const rlimit lifted{descriptors_at_start.rlim_max, descriptors_at_start.rlim_max};
  setrlimit(RLIMIT_NOFILE, &lifted);
}

std::size_t limit_on(int resource) {
  rlimit limit{};
  change_limit(resource, nullptr, &limit);
  return limit.rlim_cur;
}

std::string random_bytes(std::size_t size) {
  note_outside_reading();
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(of_execution<RandomNumbers>().random.next());
  return bytes;
}

Rules machine_rules() {
  return {
      that_use(Uses::process_tables, {{SYS_getrandom, get_random}}),
      that_use(Uses::settings,
               {{SYS_sched_getaffinity, get_affinity},
                {SYS_sched_setaffinity, set_affinity},
                {SYS_getcpu, get_processor},
                {SYS_getrlimit,
                 [](const Call& call) {
                   return change_limit(call.get<int>(0), nullptr, call.get<rlimit*>(1));
                 }},
                {SYS_setrlimit,
                 [](const Call& call) {
                   return change_limit(call.get<int>(0), call.get<rlimit*>(1), nullptr);
                 }},
                {SYS_prlimit64,
                 [](const Call& call) {
                   return change_limit(call.get<int>(1), call.get<rlimit*>(2),
                                       call.get<rlimit*>(3));
                 }}}),
      that_use(Uses::nothing_shared,
               {{SYS_gettid, get_thread_id},
                // Priorities are accepted and mean nothing: any thread may be held up.
                {SYS_getpriority, always<20>},
                {SYS_setpriority, always<0>},
                {SYS_sched_getscheduler, always<SCHED_OTHER>},
                {SYS_sched_setscheduler, always<0>},
                {SYS_sched_getparam, get_priority_parameters},
                {SYS_sched_setparam, always<0>},
                {SYS_sysinfo, get_system_figures},
                {SYS_prctl, control_process}}),
      that_use(Uses::nothing_shared,
               {SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid,
                SYS_getgroups, SYS_uname, SYS_sched_get_priority_max, SYS_sched_get_priority_min},
               real_call),
      // Libraries probe for these, and do without them on an older Linux.
      that_use(Uses::nothing_shared,
               {SYS_membarrier, SYS_rseq, SYS_io_uring_setup, SYS_get_mempolicy, SYS_set_mempolicy,
                SYS_mbind, SYS_perf_event_open, SYS_pidfd_open},
               always<-ENOSYS>)};
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the libraries' names
extern "C" {

// A library's constructor gets the same answers as the run.
pid_t getpid() {
  return mode == Mode::start_up ? process_id : static_cast<pid_t>(call_as_libc(SYS_getpid));
}
pid_t gettid() {
  return mode == Mode::start_up ? process_id : static_cast<pid_t>(call_as_libc(SYS_gettid));
}
int get_nprocs() { return is_native ? LOCKSTEP_ORIGINAL(get_nprocs)() : processors; }
int get_nprocs_conf() { return processors; }
long sysconf(int name) {
  const bool counts_processors = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
  return counts_processors && !is_native ? processors : LOCKSTEP_ORIGINAL(sysconf)(name);
}

// The C library would wait for each real thread to make the change too, and ours have ended.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LOCKSTEP_IDENTITY(name, own, parameters, ...)         \
  int name parameters {                                       \
    return is_native ? LOCKSTEP_ORIGINAL(name)(__VA_ARGS__)   \
                     : change_identity({__VA_ARGS__}, own()); \
  }
#define LOCKSTEP_IDENTITIES(id)                                                               \
  LOCKSTEP_IDENTITY(set##id, get##id, (unsigned all), all)                                    \
  LOCKSTEP_IDENTITY(sete##id, get##id, (unsigned effective), effective)                       \
  LOCKSTEP_IDENTITY(setre##id, get##id, (unsigned real, unsigned effective), real, effective) \
  LOCKSTEP_IDENTITY(setres##id, get##id, (unsigned real, unsigned effective, unsigned saved), \
                    real, effective, saved)
// NOLINTEND(bugprone-macro-parentheses)
LOCKSTEP_IDENTITIES(uid)
LOCKSTEP_IDENTITIES(gid)
int setgroups(std::size_t count, const gid_t* groups) {
  return is_native ? LOCKSTEP_ORIGINAL(setgroups)(count, groups) : change_identity({0}, 1);
}

// The C library may answer these with no system call.
int getcpu(unsigned* processor, unsigned* node) {
  return static_cast<int>(call_as_libc(SYS_getcpu, processor, node));
}
int sched_getcpu() {
  unsigned processor = 0;
  getcpu(&processor, nullptr);
  return static_cast<int>(processor);
}
ssize_t getrandom(void* bytes, std::size_t size, unsigned flags) {
  return call_as_libc(SYS_getrandom, bytes, size, flags);
}
std::uint32_t arc4random() {
  std::uint32_t word = 0;
  getrandom(&word, sizeof word, 0);
  return word;
}
// std::random_device::_M_getval, which would otherwise ask the processor.
unsigned _ZNSt13random_device9_M_getvalEv(void* /*device*/) { return arc4random(); }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
