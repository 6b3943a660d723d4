#include "explore/memory/buffers.hpp"

#include <cctype>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "explore/execution/steps.hpp"
#include "explore/host/real_call.hpp"

namespace lockstep::explore {
namespace {

/// Moves past the letters that give the size of a conversion's argument.
std::string_view take_size(const char*& at) {
  const std::string_view letters(at, std::strspn(at, "hlLqjzZt"));
  at += letters.size();
  return letters;
}

long size_of_integer(std::string_view letters) {
  return letters.empty() ? 4 : letters == "hh" ? 1 : letters == "h" ? 2 : 8;
}

bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

long take_number(const char*& at) {
  char* end = nullptr;
  const long number = std::isdigit(*at) != 0 ? std::strtol(at, &end, 10) : 0;
  if (end != nullptr) at = end;
  return number;
}

}  // namespace

void Buffers::take_turn_on(const void* state) {
  // The program cannot read back what it prints.
  if (!scheduler().is_systematic() || state == nullptr || state == stdout || state == stderr)
    return;
  struct LibraryState : Object {};
  const InMode in_runtime;
  step_for_order(Op::update, object_at<LibraryState>(state).cell);
  ++execution.self->changes;
  scheduler().note_change();
}

long Buffers::size_of_text(long at, long most) {
  if (at == 0) return 0;
  const std::size_t limit = most < 0 ? PTRDIFF_MAX : static_cast<std::size_t>(most);
  return static_cast<long>(std::min(strnlen(reinterpret_cast<const char*>(at), limit) + 1, limit));
}

void Buffers::compare_texts(long one, long other, long most, bool folds_case) const {
  const auto letter = [&](long at) {
    const int c = *reinterpret_cast<const unsigned char*>(at);
    return folds_case ? std::tolower(c) : c;
  };
  long size = 0;
  for (bool goes_on = true; goes_on && size != most; ++size)
    goes_on = letter(one + size) == letter(other + size) && letter(one + size) != 0;
  read(one, size);
  read(other, size);
}

void Buffers::use_list(long list, long count, long bytes, unsigned kind) const {
  if (bytes <= 0 || count > IOV_MAX) return;
  read(list, count * long{sizeof(iovec)});
  for (const iovec& buffer : std::span(reinterpret_cast<const iovec*>(list), std::max(count, 0L))) {
    const long size = std::min(bytes, static_cast<long>(buffer.iov_len));
    access(as_argument(buffer.iov_base), size, kind);
    bytes -= size;
  }
}

void Buffers::use_message(long message, long bytes, unsigned kind) const {
  if (message == 0 || bytes < 0) return;
  const auto& header = *reinterpret_cast<const msghdr*>(message);
  access(message, sizeof header, kind);
  use_list(as_argument(header.msg_iov), static_cast<long>(header.msg_iovlen), bytes, kind);
}

void Buffers::write_sized(long at, long size_at, long room) const {
  if (at == 0 || size_at == 0) return;
  write(size_at, sizeof(socklen_t));
  write(at, std::min<long>(room, *reinterpret_cast<const socklen_t*>(size_at)));
}

// NOLINTBEGIN(bugprone-branch-clone): each `va_arg` takes another type
void Buffers::read_format(const char* format, va_list arguments) const {
  read_text(as_argument(format));
  for (const char* at = format; at != nullptr && (at = std::strchr(at, '%')) != nullptr; ++at) {
    at += 1 + std::strspn(at + 1, "#0- +'I");
    const auto take_count = [&] {
      return *at == '*' ? (++at, va_arg(arguments, int)) : take_number(at);
    };
    take_count();
    const long precision = *at == '.' ? (++at, take_count()) : -1;
    const std::string_view size = take_size(at);
    if (is_among(*at, "aAeEfFgG")) {
      size == "L" ? void(va_arg(arguments, long double)) : void(va_arg(arguments, double));
    } else if (is_among(*at, "diouxXbBcCpsSn")) {
      const long argument = va_arg(arguments, long);
      if (*at == 's' && size.empty()) read_text(argument, precision);
      if (*at == 'n') write(argument, size_of_integer(size));
    } else if (*at != '%' && *at != 'm') {
      return;  // Numbered arguments, or a conversion that the program has added.
    }
  }
}
// NOLINTEND(bugprone-branch-clone)

void Buffers::write_scanned(const char* format, va_list arguments, int assigned) const {
  for (const char* at = format; assigned > 0 && (at = std::strchr(at, '%')) != nullptr; ++at) {
    ++at;
    const bool assigns = *at != '*' && *at != '%';
    if (*at == '*') ++at;
    const long width = take_number(at);
    const std::string_view size = take_size(at);
    const char kind = *at;
    if (kind == '[') at = std::strchr(at + (at[1] == '^' ? 3 : 2), ']');
    if (at == nullptr || !is_among(kind, "%diouxXnaAeEfFgGcs[p")) return;
    if (!assigns) continue;
    const long to = va_arg(arguments, long);
    assigned -= kind == 'n' ? 0 : 1;
    write(to, is_among(kind, "s[")        ? size_of_text(to)
              : kind == 'c'               ? std::max(width, 1L)
              : kind == 'p'               ? 8
              : is_among(kind, "diouxXn") ? size_of_integer(size)
              : size.empty()              ? 4
                                          : 8);
  }
}

}  // namespace lockstep::explore
