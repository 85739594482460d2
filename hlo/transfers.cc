#include "hlo/transfers.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace systola::hlo {
namespace {

using enum Opcode;

constexpr int kBody = 1;  // Among the callees of a while.

// The numbers after `key` in one of the op's annotations, as far as `end`.
std::optional<Dims> NumbersAfter(const Instruction& op, std::string_view key,
                                 std::string_view end) {
  if (op.origin == nullptr) return std::nullopt;
  for (const auto& [name, text] : op.origin->annotations) {
    const size_t at = name == "metadata" ? std::string::npos : text.view().find(key);
    if (at == std::string::npos) continue;
    const std::string_view rest = text.view().substr(at + key.size());
    Dims numbers;
    for (std::string_view word : absl::StrSplit(
             rest.substr(0, rest.find(end)), absl::ByAnyChar("={}, \t\r\n\""), absl::SkipEmpty())) {
      if (!absl::SimpleAtoi(word, &numbers.emplace_back())) {
        numbers.pop_back();
        break;
      }
    }
    return numbers;
  }
  return std::nullopt;
}

bool IsBetweenDevices(const Instruction& op, Opcode opcode) {
  return op.opcode == opcode && !op.Get(attr::kIsHostTransfer);
}

const Instruction* OnChannel(const Module& module, Opcode opcode, int64_t channel) {
  for (const auto& computation : module.computations) {
    for (const auto& op : computation->instructions) {
      if (IsBetweenDevices(*op, opcode) && op->Get(attr::kChannelId) == channel) return op.get();
    }
  }
  return nullptr;
}

// Which turn of a loop its state is followed into: the first, or one after it.
enum class Turn : uint8_t { kFirst, kLater };

// What a caller passes to the parameter, or null.
const Instruction* PassedTo(const Module& module, const Instruction& parameter, Turn turn) {
  for (const auto& computation : module.computations) {
    for (const auto& caller : computation->instructions) {
      for (size_t i = 0; i < caller->callees.size(); ++i) {
        const Computation& callee = *caller->callees[i];
        if (parameter.id >= std::ssize(callee.instructions) ||
            callee.instructions[parameter.id].get() != &parameter) {
          continue;
        }
        if (caller->opcode == kWhile)
          return turn == Turn::kFirst ? caller->operands[0] : caller->callees[kBody]->root;
        if (caller->opcode == kConditional) return caller->operands[i + 1];
        if (caller->opcode != kCall) return nullptr;
        const std::vector<Instruction*> parameters = callee.Parameters();
        return caller->operands[std::ranges::find(parameters, &parameter) - parameters.begin()];
      }
    }
  }
  return nullptr;
}

struct Trail {
  const Instruction* recv = nullptr;  // Null if the trail is lost.
  // The parameters and callers where it passes from one computation to another.
  std::vector<const Instruction*> crossings;
};

// Follows a recv-done's context back, since a pass may have taken the rest of its tuple apart.
Trail TrailOf(const Module& module, const Instruction& done, Turn turn) {
  Trail trail;
  Dims path = {1};  // The outermost index is last.
  std::set<std::pair<const Instruction*, Dims>> seen;
  const Instruction* at = done.operands[0];
  while (at != nullptr && at->opcode != kRecv && seen.emplace(at, path).second) {
    if (at->opcode == kGetTupleElement) {
      path.push_back(at->Get(attr::kIndex));
      at = at->operands[0];
    } else if (at->opcode == kTuple && !path.empty()) {
      at = at->operands[path.back()];
      path.pop_back();
    } else if (at->opcode == kCopy || at->opcode == kOptBarrier) {
      at = at->operands[0];
    } else if (at->opcode == kParameter) {
      trail.crossings.push_back(at);
      at = PassedTo(module, *at, turn);
    } else if (at->opcode == kWhile || at->opcode == kCall || at->opcode == kConditional) {
      trail.crossings.push_back(at);
      at = at->callees[at->opcode == kWhile ? kBody : 0]->root;
    } else {
      break;
    }
  }
  if (at != nullptr && at->opcode == kRecv) trail.recv = at;
  return trail;
}

// Whether `a` is known to have been posted before `b`. Both trails start in one computation.
bool IsOlder(const Trail& a, const Trail& b) {
  if (a.recv == nullptr || b.recv == nullptr) return false;
  if (a.crossings == b.crossings) return a.recv->id < b.recv->id;
  return b.crossings.empty() && a.crossings[0]->opcode == kParameter;
}

}  // namespace

// XLA keeps the pairs in a frontend attribute, and kept them in shardings before that.
std::optional<Groups> TransferPairs(const Module& module, const Instruction& op) {
  const auto find = [&](Opcode opcode) -> const Instruction* {
    if (op.opcode == opcode) return &op;
    const Instruction* start = op.opcode == kRecvDone && opcode == kRecv
                                   ? TrailOf(module, op, Turn::kFirst).recv
                                   : nullptr;
    return start != nullptr ? start : OnChannel(module, opcode, op.Get(attr::kChannelId));
  };
  for (const Instruction* own : {&op, find(op.opcode == kSend ? kSend : kRecv)}) {
    if (own == nullptr) return std::nullopt;
    const auto ids = NumbersAfter(*own, "_xla_send_recv_source_target_pairs", "}}");
    if (!ids) continue;
    Groups pairs;
    for (size_t i = 0; i + 1 < ids->size(); i += 2) pairs.push_back({(*ids)[i], (*ids)[i + 1]});
    return pairs;
  }
  Dims pair;
  for (const Instruction* end : {find(kSend), find(kRecv)}) {
    const auto device = end != nullptr ? NumbersAfter(*end, "maximal device", "}") : std::nullopt;
    if (!device || device->empty()) return std::nullopt;
    pair.push_back(device->front());
  }
  return Groups{pair};
}

absl::Status CheckReceiveOrder(const Module& module) {
  for (const auto& computation : module.computations) {
    // By channel and pair.
    std::map<std::pair<int64_t, Dims>, const Instruction*> latest;
    for (const auto& done : computation->instructions) {
      if (!IsBetweenDevices(*done, kRecvDone)) continue;
      const Instruction* checked = nullptr;
      for (const Dims& pair : TransferPairs(module, *done).value_or(Groups{{0, 0}})) {
        const Instruction* before =
            std::exchange(latest[{done->Get(attr::kChannelId), pair}], done.get());
        if (before == nullptr || std::exchange(checked, before) == before) continue;
        for (Turn turn : {Turn::kFirst, Turn::kLater}) {
          if (!IsOlder(TrailOf(module, *done, turn), TrailOf(module, *before, turn))) continue;
          return module.ErrorAt(
              *done,
              absl::StrCat(done->name(), " comes after ", before->name(),
                           ", but its recv comes first, on one channel and from one device"),
              "end the receives in the order in which they start, or give each a channel_id of "
              "its own");
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace systola::hlo
