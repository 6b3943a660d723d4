#include "explore/io/descriptors.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/host/snapshot.hpp"
#include "explore/io/interfaces.hpp"
#include "explore/io/real_file.hpp"
#include "explore/io/record_locks.hpp"
#include "explore/memory/races.hpp"
#include "explore/threads/machine.hpp"

namespace lockstep::explore {
namespace {

struct Descriptor {
  OpenFile* file = nullptr;
  bool closes_on_exec = false;
};

struct Inherited {
  int number;
  int status_flags;
};
constinit std::vector<Inherited>* open_at_start = nullptr;

/// Those of every process.
struct Files {
  std::vector<std::unique_ptr<OpenFile>> all;
};

struct Descriptors {
  std::vector<Descriptor> all;
  std::vector<OpenFile*> in_calls;  ///< A thread that is killed leaves its `Use` behind.
  bool has_inherited = false;

  void inherit_from(const Descriptors& parent) {
    all = parent.all;
    for (const Descriptor& one : all) {
      if (one.file != nullptr) ++one.file->references;
    }
    has_inherited = true;
  }

  void inherit_real_ones() {
    for (const auto [number, flags] : *open_at_start) {
      auto& file = make_file<RealFile>(number, flags, RealFile::Owner::process);
      file.references = 1;
      all.resize(std::max(all.size(), static_cast<std::size_t>(number) + 1));
      all[static_cast<std::size_t>(number)] = {&file};
    }
    has_inherited = true;
  }
};

Descriptors& descriptors() {
  auto& own = of_process<Descriptors>();
  if (!own.has_inherited) own.inherit_real_ones();
  return own;
}

void begin_call_on(OpenFile& file) {
  ++file.references;
  descriptors().in_calls.push_back(&file);
}

void end_call_on(OpenFile& file) {
  auto& in_calls = descriptors().in_calls;
  in_calls.erase(std::ranges::find(in_calls, &file));
  drop_reference(file);
}

const void* mark_of(int number) {
  return reinterpret_cast<const void*>(marks_base + (8 * static_cast<std::size_t>(number)));
}

/// Programs close and redirect the standard streams while other threads print.
bool is_checked(int number) {
  return number > STDERR_FILENO && std::cmp_less(number, most_descriptors);
}

bool is_output(const OpenFile* file) {
  return file != nullptr && (file->real() == STDOUT_FILENO || file->real() == STDERR_FILENO);
}

/// With no other thread, there is nothing to choose.
void step_on(Object& object) {
  if (scheduler().is_systematic()) {
    // A call also reaches the other end, epoll sets and the table, which it cannot declare.
    if (execution.threads > 1 || execution.has_signals) step_to_read(Op::update, execution.tables);
  } else if (scheduler().threads().size() > 1 || execution.has_signals) {
    step_to_read(Op::update, object);
  }
}

void remove_descriptor(int number) {
  if (file_at(number) == nullptr) return;
  drop_record_locks(*file_at(number), execution.process);
  drop_reference(*std::exchange(descriptors().all[static_cast<std::size_t>(number)], {}).file);
}

long close_descriptor(const Call& call) {
  const auto number = call.get<int>(0);
  step_on_descriptors();
  if (file_at(number) == nullptr)
    return show_call(call, -EBADF, "descriptor " + std::to_string(number));
  // As an atomic write, it races with any use but not with another close, which only gets an error.
  if (is_checked(number)) check_access(mark_of(number), 8, is_write | is_atomic);
  show("close @", {mark_of(number), "descriptor"});
  remove_descriptor(number);
  note(Change::write);
  return 0;
}

long close_range_of(const Call& call) {
  step_on_descriptors();
  auto& all = descriptors().all;
  for (std::size_t i = call.get<unsigned>(0); i <= call.get<unsigned>(1) && i < all.size(); ++i) {
    if ((call.get<unsigned>(2) & CLOSE_RANGE_CLOEXEC) == 0) remove_descriptor(static_cast<int>(i));
    all[i].closes_on_exec = true;
  }
  return 0;
}

long copy_descriptor(OpenFile& file, const Call& /*call*/) { return add_descriptor(file, false); }

long copy_to(const Call& call) {
  const auto to = call.get<int>(1);
  const int flags = call.number == SYS_dup3 ? call.get<int>(2) : 0;
  if (call.number == SYS_dup3 && (call.get<int>(0) == to || (flags & ~O_CLOEXEC) != 0))
    return -EINVAL;
  const Use use(call.get<int>(0));
  if (use.file == nullptr || static_cast<unsigned>(to) >= limit_on(RLIMIT_NOFILE)) return -EBADF;
  if (use.number == to) return to;
  remove_descriptor(to);
  const long result = add_descriptor(*use.file, flags != 0, static_cast<std::size_t>(to));
  use_descriptor(to);
  return use.shown(call, result);
}

long control(OpenFile& file, const Call& call) {
  bool& closes_on_exec = descriptors().all[call.get<unsigned>(0)].closes_on_exec;
  constexpr int changeable = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME;
  switch (const auto command = call.get<int>(1)) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      if (call.get<unsigned>(2) >= limit_on(RLIMIT_NOFILE)) return -EINVAL;
      return add_descriptor(file, command == F_DUPFD_CLOEXEC, call.get<unsigned>(2));
    case F_GETFD: return closes_on_exec ? FD_CLOEXEC : 0;
    case F_SETFD: closes_on_exec = (call.get<int>(2) & FD_CLOEXEC) != 0; return 0;
    case F_GETFL: return file.status_flags;
    case F_SETFL:
      file.status_flags = (file.status_flags & ~changeable) | (call.get<int>(2) & changeable);
      return 0;
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW: return control_record_lock(file, call);
    default: return control_pipe(file, call);
  }
}

long control_device(OpenFile& file, const Call& call) {
  switch (const auto request = call.get<unsigned>(1)) {
    case FIONBIO:
      file.status_flags =
          (file.status_flags & ~O_NONBLOCK) | (*call.get<int*>(2) != 0 ? O_NONBLOCK : 0);
      return 0;
    case FIOCLEX:
    case FIONCLEX:
      descriptors().all[call.get<unsigned>(0)].closes_on_exec = request == FIOCLEX;
      return 0;
    case FIONREAD:
      if (file.readable_bytes() >= 0) *call.get<int*>(2) = static_cast<int>(file.readable_bytes());
      return std::min(file.readable_bytes(), 0L);
    default:
      if (request >> 8U == SIOCGIFNAME >> 8U && file.real() < 0) return control_interface(call);
      return -ENOTTY;  // There are no terminals or devices.
  }
}

}  // namespace

void prepare_descriptors() {
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (!read_symlink(entry).string().starts_with("/memfd:lockstep-"))
      numbers.push_back(std::stoi(entry.path().filename()));
  }
  open_at_start = new std::vector<Inherited>{
      {STDIN_FILENO, O_RDONLY}, {STDOUT_FILENO, O_WRONLY}, {STDERR_FILENO, O_WRONLY}};
  for (const int number : numbers) {
    // The listing's own is closed by now.
    const int flags = fcntl(number, F_GETFL);
    if (number > STDERR_FILENO && flags >= 0) open_at_start->push_back({number, flags});
  }
}

OpenFile* file_at(int number) {
  const auto& all = descriptors().all;
  const auto index = static_cast<std::size_t>(number);
  return index < all.size() ? all[index].file : nullptr;
}

OpenFile* use_descriptor(int number) {
  if (is_checked(number)) check_access(mark_of(number), 8, plain_read);
  scheduler().touch(cell_of_descriptors(), /*writes=*/false);
  return file_at(number);
}

int real_descriptor(int number) {
  auto* file = dynamic_cast<RealFile*>(file_at(number));
  return file != nullptr ? file->to_map() : -1;
}

void make_descriptor_table() { descriptors(); }

std::vector<OpenFile*> open_files() {
  std::vector<OpenFile*> files;
  for (const auto& file : of_execution<Files>().all) files.push_back(file.get());
  return files;
}

std::vector<int> open_descriptors() {
  std::vector<int> numbers;
  for (int number = 0; number < std::ssize(descriptors().all); ++number) {
    if (file_at(number) != nullptr) numbers.push_back(number);
  }
  return numbers;
}

void close_all_descriptors() {
  for (const int number : open_descriptors()) remove_descriptor(number);
  for (OpenFile* file : std::exchange(descriptors().in_calls, {})) drop_reference(*file);
}

void keep_file(std::unique_ptr<OpenFile> file) {
  of_execution<Files>().all.push_back(std::move(file));
}

void drop_reference(OpenFile& file) {
  if (--file.references != 0) return;
  remove_from_epolls(file);
  drop_record_locks(file, &file);
  file.close();
  std::erase_if(of_execution<Files>().all, [&](const auto& one) { return one.get() == &file; });
}

long add_descriptor(OpenFile& file, bool closes_on_exec, std::size_t least) {
  auto& all = descriptors().all;
  while (least < all.size() && all[least].file != nullptr) ++least;
  ++file.references;
  if (least >= std::min<std::size_t>(limit_on(RLIMIT_NOFILE), most_descriptors)) {
    drop_reference(file);
    return -EMFILE;
  }
  if (all.size() <= least) all.resize(least + 1);
  all[least] = {&file, closes_on_exec};
  scheduler().touch(cell_of_descriptors(), /*writes=*/true);
  forget_accesses(number_of(mark_of(static_cast<int>(least))), 8, 0);
  return static_cast<long>(least);
}

long add_two_descriptors(OpenFile& first, OpenFile& second, bool closes_on_exec, int* numbers) {
  const auto one = static_cast<int>(add_descriptor(first, closes_on_exec));
  const auto other = static_cast<int>(add_descriptor(second, closes_on_exec));
  if (other < 0) {
    remove_descriptor(one);
    return other;
  }
  numbers[0] = one;
  numbers[1] = other;
  return 0;
}

void step_on_descriptors() {
  step_on(execution.tables);
  execution.tables.last_user = Object::nobody;  // Threads that only open files have not met.
}

Use::Use(int its_number) : number(its_number) {
  if (OpenFile* before = file_at(number); before == nullptr) {
    step_on_descriptors();
  } else if (!is_output(before)) {
    // Its number may be another file's by the time of the step.
    begin_call_on(*before);
    step_on(*before);
    end_call_on(*before);
  }
  file = use_descriptor(number);
  if (file != nullptr) begin_call_on(*file);
}

Use::~Use() {
  if (file != nullptr) end_call_on(*file);
}

long Use::shown(const Call& call, long result) const {
  if (execution.story == nullptr || is_output(file)) return result;
  return show_call(call, result, "descriptor " + std::to_string(number));
}

long show_call(const Call& call, long result, const std::string& about) {
  if (execution.story == nullptr) return result;
  const char* error = result < 0 ? strerrorname_np(static_cast<int>(-result)) : nullptr;
  show((call.name() + (about.empty() ? "" : " ") + about + ": " +
        (error != nullptr ? error : std::to_string(result)))
           .c_str());
  return result;
}

std::string describe_descriptor(int number) {
  const OpenFile* file = file_at(number);
  return "descriptor " + std::to_string(number) + " (" + (file != nullptr ? file->kind : "closed") +
         ")";
}

Rules descriptor_rules() {
  return {that_use(Uses::named_objects, {{SYS_close, close_descriptor},
                                         {SYS_close_range, close_range_of},
                                         {SYS_dup, on_descriptor<OpenFile, copy_descriptor>},
                                         {SYS_dup2, copy_to},
                                         {SYS_dup3, copy_to},
                                         {SYS_fcntl, on_descriptor<OpenFile, control>},
                                         {SYS_ioctl, on_descriptor<OpenFile, control_device>}})};
}

}  // namespace lockstep::explore
