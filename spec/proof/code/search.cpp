#include "spec/proof/code/search.hpp"

#include <cxxabi.h>
#include <link.h>

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <string>
#include <unordered_set>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "spec/proof/code/heap.hpp"

// The subject is compiled with -pg -mfentry, and so calls this before it makes each frame. Without
// it, what earlier calls left on the stack would make equal states differ.
asm(R"(
  .pushsection .text
  .globl __fentry__
__fentry__:
  pxor %xmm15, %xmm15
  .set below, 16
  .rept 48
  movups %xmm15, -below(%rsp)
  .set below, below + 16
  .endr
  ret
  .popsection)");

namespace lockstep::proof::code {
namespace {

namespace context = boost::context::detail;
using Bytes = std::span<std::byte>;

Bytes bytes_of(auto& object) { return std::as_writable_bytes(std::span(&object, 1)); }

/// This program's static and thread-local variables.
std::vector<Bytes> static_storage() {
  std::vector<Bytes> found;
  const auto add = [](dl_phdr_info* program, std::size_t /*size*/, void* list) {
    for (const auto& part : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): as the loader gives it
      void* start = reinterpret_cast<void*>(program->dlpi_addr + part.p_vaddr);
      if (part.p_type == PT_TLS) start = program->dlpi_tls_data;
      if (part.p_type == PT_TLS || (part.p_type == PT_LOAD && (part.p_flags & PF_W) != 0))
        static_cast<std::vector<Bytes>*>(list)->emplace_back(static_cast<std::byte*>(start),
                                                             part.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(add, &found);
  return found;
}

class Thread;
Thread* running = nullptr;

/// The subject, on a stack of its own.
class Thread {
 public:
  explicit Thread(const Subject& subject) : subject_(subject) {
    running = this;
    heap = &heap_;
    heap_.is_in_use = true;
    subject.set_up();
    heap_.is_in_use = false;
    at_.context = context::make_fcontext(stack_.data() + stack_.size(), stack_.size(), enter);
    for (const Bytes part : statics_) statics_at_start_.emplace_back(part.begin(), part.end());
  }
  Thread(Thread&&) = delete;
  ~Thread() {
    heap = nullptr;
    std::ranges::fill(exceptions_, std::byte{});
  }

  const char* refusal = nullptr;

  /// 0 once the subject has ended.
  [[nodiscard]] std::size_t options() const { return at_.options; }

  void resume(std::size_t choice) {
    choice_ = choice;
    heap_.is_in_use = true;
    at_.context = context::jump_fcontext(at_.context, nullptr).fctx;
    heap_.is_in_use = false;
    for (std::size_t i = 0; i < statics_.size() && refusal == nullptr; ++i) {
      if (std::memcmp(statics_[i].data(), statics_at_start_[i].data(), statics_[i].size()) != 0)
        refusal = "it has changed a member of the pool or a static variable, which the table lacks";
    }
  }

  std::size_t suspend(std::size_t options) {
    at_.options = options;
    host_ = context::jump_fcontext(host_, nullptr).fctx;
    return choice_;
  }

  void save(std::string& state) {
    state.clear();
    for_each_part(
        [&](Bytes part) { state.append(reinterpret_cast<char*>(part.data()), part.size()); });
  }

  void restore(const std::string& state) {
    for_each_block([](Bytes block) { std::ranges::fill(block, std::byte{}); });
    const char* next = state.data();
    for_each_part([&](Bytes part) {
      std::memcpy(part.data(), next, part.size());
      next += part.size();
    });
    std::memset(static_cast<std::byte*>(at_.context) - 512, 0, 512);
  }

 private:
  static void enter(context::transfer_t from) {
    running->host_ = from.fctx;
    running->subject_.body();
    running->suspend(0);
  }

  void for_each_block(const auto& visit) {
    for (std::size_t i = 0; i < heap_.blocks.size(); ++i) {
      if ((heap_.used >> i & 1U) != 0) visit(heap_.blocks[i]);
    }
  }

  /// The first two say how large the later ones are. A switch leaves the registers on the stack.
  void for_each_part(const auto& visit) {
    visit(bytes_of(at_));
    visit(bytes_of(heap_.used));
    visit(Bytes(static_cast<std::byte*>(at_.context), stack_.data() + stack_.size()));
    for_each_block(visit);
    visit(exceptions_);
    visit(subject_.memory);
  }

  const Subject& subject_;
  Heap heap_;
  alignas(64) std::array<std::byte, std::size_t{256} * 1024> stack_{};
  struct {
    context::fcontext_t context = nullptr;
    std::size_t options = 1;
  } at_;
  context::fcontext_t host_ = nullptr;
  std::size_t choice_ = 0;
  /// The Itanium C++ ABI's list of caught exceptions, and its count of uncaught ones.
  const Bytes exceptions_{reinterpret_cast<std::byte*>(abi::__cxa_get_globals()),
                          sizeof(void*) + sizeof(unsigned)};
  const std::vector<Bytes> statics_ = static_storage();
  std::vector<std::vector<std::byte>> statics_at_start_;
};

struct Digest {
  std::uint64_t low, high;
  bool operator==(const Digest&) const = default;

  struct Hash {
    std::size_t operator()(const Digest& digest) const { return digest.low; }
  };
};

}  // namespace

std::size_t choose(std::size_t options) { return options == 1 ? 0 : running->suspend(options); }

void refuse(const char* why) {
  running->refusal = why;
  running->suspend(0);
  std::abort();  // A thread with no options is not resumed.
}

// Breadth first, so that the first refusal has the shortest path.
Result search(const Subject& subject, std::uint64_t most_states) {
  struct Origin {
    std::uint32_t parent;
    std::uint8_t choice;
  };
  const auto thread = std::make_unique<Thread>(subject);
  std::unordered_set<Digest, Digest::Hash> seen;
  std::vector<Origin> origins{{}};
  std::deque<std::string> waiting(1);
  thread->save(waiting.front());
  std::string state;
  for (std::uint32_t number = 0; !waiting.empty(); ++number, waiting.pop_front()) {
    for (std::uint8_t choice = 0, options = 1; choice < options; ++choice) {
      thread->restore(waiting.front());
      options = static_cast<std::uint8_t>(thread->options());
      thread->resume(choice);
      if (origins.size() == most_states) thread->refusal = "the search ran out of states";
      if (thread->refusal != nullptr) {
        Result result{origins.size(), thread->refusal, origins.size() != most_states, {choice}};
        for (std::uint32_t at = number; at != 0; at = origins[at].parent)
          result.choices.push_back(origins[at].choice);
        std::ranges::reverse(result.choices);
        return result;
      }
      if (thread->options() == 0) continue;
      thread->save(state);
      const XXH128_hash_t hash = XXH3_128bits(state.data(), state.size());
      if (!seen.insert({hash.low64, hash.high64}).second) continue;
      waiting.push_back(state);
      origins.push_back({number, choice});
    }
  }
  return {origins.size()};
}

void repeat(const Subject& subject, std::span<const std::uint8_t> choices) {
  const auto thread = std::make_unique<Thread>(subject);
  for (const std::uint8_t choice : choices) thread->resume(choice);
}

}  // namespace lockstep::proof::code
