#include "systolic/network/topology.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <vector>

#include "absl/strings/str_join.h"
#include "systolic/cost.h"
#include "systolic/instruction_set.h"

namespace systola {
namespace {

bool AllWrap(const Coordinates& lengths, const Chip& chip) {
  return std::ranges::all_of(std::span(lengths).first(chip.torus_axes()),
                             [&](int length) { return length % chip.wrap_length() == 0; });
}

// Ascending, but with the axes of one chip last, as in 2x2x1.
Coordinates CompactSlice(int chips, const Chip& chip) {
  const auto rank = [&](const Coordinates& lengths) {
    return std::tuple(!(chip.wrap_together() && AllWrap(lengths, chip)),
                      lengths[0] + lengths[1] + lengths[2]);
  };
  Coordinates best = {chips, 1, 1};
  for (int a = 1; a * a * a <= chips && (a == 1 || chip.torus_axes() > 2); ++a) {
    for (int b = a; a * b * b <= chips && (b == 1 || chip.torus_axes() > 1); ++b) {
      if (chips % (a * b) != 0) continue;
      Coordinates lengths = {a, b, chips / (a * b)};
      std::ranges::stable_partition(lengths, [](int length) { return length > 1; });
      if (rank(lengths) < rank(best)) best = lengths;
    }
  }
  return best;
}

absl::Status TooLarge() {
  return Error("a pod has 1 to ", kMaxDevices, " devices\nhint: choose another size");
}

}  // namespace

absl::StatusOr<isa::Pod> ArrangePod(isa::Pod asked, const Chip& chip) {
  if (asked.slices() == 0) asked.set_slices(1);
  if (asked.devices() < 0 || asked.devices() > kMaxDevices || asked.slices() < 0) return TooLarge();
  if (asked.devices() % asked.slices() != 0) {
    return Error(asked.devices(), " devices do not make ", asked.slices(),
                 " equal slices\nhint: --devices counts the devices of all the slices");
  }
  const auto chips_needed =
      static_cast<int>(CeilDiv(asked.devices() / asked.slices(), chip.devices_per_chip()));
  auto& lengths = *asked.mutable_topology();
  if (lengths.empty()) {
    if (asked.devices() == 0) return TooLarge();
    const Coordinates compact = CompactSlice(chips_needed, chip);
    lengths.Add(compact.begin(), compact.end());
  }
  const std::string name = absl::StrJoin(lengths, "x");
  int64_t chips = 1;
  for (int axis = 0; axis < lengths.size(); ++axis) {
    chips *= lengths[axis];
    if (chips < 1 || chips > kMaxDevices) return TooLarge();
    if (axis < chip.torus_axes() || lengths[axis] == 1) continue;
    return Error(
        chip.name(), " has links along ", chip.torus_axes(), " axes, too few for the topology ",
        name,
        "\nhint: choose another topology or chip, or --set torus_axes=", std::min(axis + 1, kAxes));
  }
  lengths.Resize(chip.torus_axes(), 1);
  const int64_t devices = chips * chip.devices_per_chip() * asked.slices();
  if (asked.devices() == 0 && devices > kMaxDevices) return TooLarge();
  if (asked.devices() == 0)
    asked.set_devices(static_cast<int>(devices));
  else if (chips != chips_needed) {
    return Error("the topology ", name,
                 asked.slices() > 1 ? absl::StrCat(" in ", asked.slices(), " slices") : "", " has ",
                 devices, " devices of ", chip.name(), ", not ", asked.devices(),
                 "\nhint: a topology counts chips, each with ", chip.devices_per_chip(),
                 chip.devices_per_chip() > 1 ? " devices" : " device",
                 "; give just one of --topology and --devices");
  }
  return asked;
}

Topology::Topology(const isa::Pod& pod, const Chip& chip)
    : devices_(pod.devices()),
      slices_(pod.slices()),
      axes_(pod.topology_size()),
      devices_per_chip_(chip.devices_per_chip()),
      chips_per_host_(chip.chips_per_host()) {
  std::ranges::copy(pod.topology(), lengths_.begin());
  strides_ = {1, lengths_[0], lengths_[0] * lengths_[1]};
  for (int axis = 0; axis < kAxes; ++axis) {
    wraps_[axis] = lengths_[axis] > 2 && lengths_[axis] % chip.wrap_length() == 0 &&
                   (!chip.wrap_together() || AllWrap(lengths_, chip));
  }
}

int Topology::hosts() const {
  return slices_ * static_cast<int>(CeilDiv(chips_per_slice(), chips_per_host_));
}

int Topology::ChipOf(int device) const {
  return SliceOf(device) * chips_per_slice() + device % (devices_ / slices_) / devices_per_chip_;
}

int Topology::Moved(int chip, int axis, int hops) const {
  const int from = CoordinateOf(chip, axis);
  return chip + ((from + hops + lengths_[axis]) % lengths_[axis] - from) * strides_[axis];
}

std::string Topology::Name() const { return absl::StrJoin(std::span(lengths_).first(axes_), "x"); }

std::string Topology::Description() const {
  std::vector<std::string_view> wrapping;
  for (int axis = 0; axis < axes_; ++axis) {
    if (wraps_[axis]) wrapping.push_back(kLinkNames[axis]);
  }
  if (std::ssize(wrapping) == axes_) return Name() + " torus";
  return absl::StrCat(Name(), " mesh", wrapping.empty() ? "" : " that wraps along ",
                      absl::StrJoin(wrapping, " and "));
}

}  // namespace systola
