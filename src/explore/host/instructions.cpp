#include "explore/host/instructions.hpp"

#include <Zydis/Zydis.h>
#include <dwarf.h>

#include <algorithm>
#include <cstring>

#include "explore/host/address_space.hpp"
#include "explore/host/mode.hpp"

namespace lockstep::explore {
namespace {

ZydisDecoder make_decoder(bool is_minimal) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, is_minimal ? ZYAN_TRUE : ZYAN_FALSE);
  return decoder;
}

/// `.eh_frame_hdr` lists each function's start and its entry in `.eh_frame`, which has its length.
/// The Linux Standard Base gives the layout. Only the encoding that linkers write is read.
std::vector<Bytes> functions_of(const Module& module) {
  std::vector<Bytes> functions;
  const auto segment = std::ranges::find(module.segments, PT_GNU_EH_FRAME, &ElfW(Phdr)::p_type);
  if (segment == module.segments.end()) return functions;
  auto* const header = reinterpret_cast<std::byte*>(module.base + segment->p_vaddr);
  if (header[2] != std::byte{DW_EH_PE_udata4} ||
      header[3] != std::byte{DW_EH_PE_datarel | DW_EH_PE_sdata4})
    return functions;
  const auto* words = reinterpret_cast<const std::int32_t*>(header);
  for (const auto& [start, description] :
       std::span(reinterpret_cast<const std::pair<std::int32_t, std::int32_t>*>(words + 3),
                 static_cast<std::uint32_t>(words[2]))) {
    const auto* entry = reinterpret_cast<const std::int32_t*>(header + description);
    if (description + 8 + entry[2] == start) functions.emplace_back(header + start, entry[3]);
  }
  return functions;
}

/// Decoding takes most of the time, and few functions have the bytes that such an instruction must.
bool may_have_one(Bytes function) {
  const std::span code(reinterpret_cast<const std::uint8_t*>(function.data()), function.size());
  constexpr std::string_view after_lock(
      "\x00\x01\x08\x09\x10\x11\x18\x19\x20\x21\x28\x29\x30\x31\x80\x81"
      "\x83\x86\x87\xF6\xF7\xFE\xFF\x0F\x66\x67\xF2\xF3",
      28);
  for (std::size_t i = 0; i + 2 < code.size(); ++i) {
    const std::uint8_t next = code[i + 1];
    const std::uint8_t after_rex = (next & 0xF0U) == 0x40 ? code[i + 2] : next;
    if (code[i] == 0xF0   ? after_lock.find(static_cast<char>(after_rex)) != std::string_view::npos
        : code[i] == 0xF3 ? next == 0x90
        : code[i] == 0x0F ? next == 0xAE
                          : (code[i] | 1U) == 0x87 && next < 0xC0)
      return true;
  }
  return false;
}

std::optional<Instruction::Kind> kind_of(const ZydisDecodedInstruction& decoded) {
  using enum Instruction::Kind;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE) return pause;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_MFENCE) return fence;
  const auto prefixes = std::span(decoded.raw.prefixes, decoded.raw.prefix_count);
  const auto has = [&](std::uint8_t prefix) {
    return std::ranges::any_of(prefixes, [&](const auto& one) { return one.value == prefix; });
  };
  if (has(0x64) || has(0x65)) return std::nullopt;  // It is in the thread's own storage.
  if (has(0xF0)) return locked;
  const bool exchanges = decoded.mnemonic == ZYDIS_MNEMONIC_XCHG && (decoded.opcode | 1U) == 0x87 &&
                         decoded.raw.modrm.mod != 3;
  return exchanges ? std::optional(exchange) : std::nullopt;
}

class Decoded {
 public:
  Decoded(const Instruction& instruction, const mcontext_t& registers) : registers_(registers) {
    const ZydisDecoder decoder = make_decoder(/*is_minimal=*/false);
    ZydisDecoderDecodeFull(&decoder, instruction.bytes.data(), instruction.bytes.size(), &whole,
                           operands_.data());
    // An exchange may name its register first.
    if (operands_[0].type != ZYDIS_OPERAND_TYPE_MEMORY) std::swap(operands_[0], operands_[1]);
  }

  ZydisDecodedInstruction whole{};

  [[nodiscard]] std::size_t size() const { return operands_[0].size / 8; }
  [[nodiscard]] ZydisRegister source_register() const { return operands_[1].reg.value; }

  [[nodiscard]] std::uintptr_t address() const {
    const auto& memory = operands_[0].mem;
    const std::uintptr_t start = value_of(memory.base) + (value_of(memory.index) * memory.scale) +
                                 static_cast<std::uintptr_t>(memory.disp.value);
    // A bit that a register numbers may lie in another word.
    if (whole.meta.category != ZYDIS_CATEGORY_BITBYTE || !has_source_register()) return start;
    const std::size_t unused = 64 - (8 * size());
    const auto bit = static_cast<std::int64_t>(source() << unused) >> unused;
    return start + (static_cast<std::uintptr_t>(bit >> 3) & -size());
  }

  [[nodiscard]] std::uint64_t source() const {
    return has_source_register() ? value_of(source_register()) : operands_[1].imm.value.u;
  }

  /// The index of the whole register in `mcontext_t`, and the first of its bits that `name` has.
  static std::pair<std::size_t, unsigned> place_of(ZydisRegister name) {
    constexpr std::array<std::size_t, 16> indexes{
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const auto id =
        ZydisRegisterGetId(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name));
    return {indexes.at(static_cast<std::size_t>(id)),
            name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0};
  }

  [[nodiscard]] std::uint64_t value_of(ZydisRegister name) const {
    if (name == ZYDIS_REGISTER_NONE) return 0;
    if (name == ZYDIS_REGISTER_RIP)
      return static_cast<std::uint64_t>(registers_.gregs[REG_RIP]) + whole.length;
    const auto [index, shift] = place_of(name);
    return (static_cast<std::uint64_t>(registers_.gregs[index]) >> shift) &
           (~std::uint64_t{0} >> (64 - ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name)));
  }

  /// Only its low `size` bytes count.
  [[nodiscard]] std::optional<Value> result_for(Value now) const {
    const Value mask = ~Value{0} >> (128 - (8 * size()));
    const Value carry = static_cast<std::uint64_t>(registers_.gregs[REG_EFL]) & 1U;
    const auto bit = [&] { return Value{1} << (source() % (8 * size())); };
    const auto pair = [&](ZydisRegister high, ZydisRegister low) {
      const std::size_t half = 4 * size();
      return ((Value{value_of(high)} << half) | (value_of(low) & (mask >> half))) & mask;
    };
    switch (whole.mnemonic) {
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_XADD: return now + source();
      case ZYDIS_MNEMONIC_ADC: return now + source() + carry;
      case ZYDIS_MNEMONIC_SUB: return now - source();
      case ZYDIS_MNEMONIC_SBB: return now - source() - carry;
      case ZYDIS_MNEMONIC_INC: return now + 1;
      case ZYDIS_MNEMONIC_DEC: return now - 1;
      case ZYDIS_MNEMONIC_NEG: return -now;
      case ZYDIS_MNEMONIC_NOT: return ~now;
      case ZYDIS_MNEMONIC_AND: return now & source();
      case ZYDIS_MNEMONIC_OR: return now | source();
      case ZYDIS_MNEMONIC_XOR: return now ^ source();
      case ZYDIS_MNEMONIC_BTS: return now | bit();
      case ZYDIS_MNEMONIC_BTR: return now & ~bit();
      case ZYDIS_MNEMONIC_BTC: return now ^ bit();
      case ZYDIS_MNEMONIC_XCHG: return source();
      case ZYDIS_MNEMONIC_CMPXCHG:
        if (now != (value_of(ZYDIS_REGISTER_RAX) & mask)) return std::nullopt;
        return source();
      default:  // Only the swaps of a pair of words are left that can be locked.
        if (now != pair(ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RAX)) return std::nullopt;
        return pair(ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX);
    }
  }

 private:
  [[nodiscard]] bool has_source_register() const {
    return operands_[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
  }

  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_{};
  const mcontext_t& registers_;
};

}  // namespace

std::vector<Instruction> ordering_instructions_in(const Module& module) {
  const ZydisDecoder decoder = make_decoder(/*is_minimal=*/true);
  std::vector<Instruction> found;
  for (Bytes code : functions_of(module)) {
    if (!may_have_one(code)) continue;
    const std::size_t found_before = found.size();
    for (ZydisDecodedInstruction decoded; !code.empty(); code = code.subspan(decoded.length)) {
      if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(),
                                                    &decoded))) {
        found.resize(found_before);  // It has data in it, which must not be changed.
        break;
      }
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
      if (const auto kind = kind_of(decoded))
        found.push_back({*kind, number_of(bytes) - module.base, {bytes, bytes + decoded.length}});
    }
  }
  return found;
}

LockedUpdate update_by(const Instruction& instruction, const mcontext_t& registers) {
  const Decoded decoded(instruction, registers);
  // The function holds only two references, so a thread that never goes on leaks nothing.
  return {reinterpret_cast<void*>(decoded.address()), decoded.size(),
          [&](Value now) { return Decoded(instruction, registers).result_for(now); }};
}

void perform_exchange(const Instruction& instruction, mcontext_t& registers) {
  const Decoded decoded(instruction, registers);
  const auto [index, shift] = Decoded::place_of(decoded.source_register());
  auto* const memory = reinterpret_cast<std::byte*>(decoded.address());
  std::swap_ranges(memory, memory + decoded.size(),
                   reinterpret_cast<std::byte*>(&registers.gregs[index]) + (shift / 8));
  if (decoded.size() == 4) registers.gregs[index] &= 0xFFFF'FFFF;
}

}  // namespace lockstep::explore
