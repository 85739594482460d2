#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/format.h"
#include "profiler/diagnoses/resize.h"
#include "profiler/diagnoses/rules.h"
#include "profiler/json.h"

namespace systola::profiler {
namespace {

constexpr size_t kMostSizes = 3;
// A size is so easy to change that even this share of the time is worth knowing of.
constexpr double kLeastShare = 0.0005;
// To cut any more off a dimension would make it another model.
constexpr int64_t kCutOneIn = 16;

std::string Count(int64_t count) {
  return count < 1000 ? absl::StrCat(count) : FormatRate(static_cast<double>(count));
}

class ShapeTrials {
 public:
  explicit ShapeTrials(Pricer& pricer)
      : pricer_(pricer),
        subject_(pricer.subject()),
        side_(std::max(subject_.chip().mxu_rows(), subject_.chip().mxu_columns())) {}

  Findings Find() && {
    // The other size that attention sums over, its positions, may be the costlier.
    const auto widths = Costliest(2, [&](const auto& axes) { return HeadsOf(axes); });
    if (!widths.empty() &&
        std::ranges::none_of(widths, [&](int64_t w) { return TryWiderHeads(w); }))
      remarks_.emplace_back(
          "Some batched matmuls fill half the array or less, but are no heads that could be "
          "merged.");
    for (const int64_t size :
         Costliest(kMostSizes, [&](const auto& axes) { return RaggedOf(axes); }))
      TryWholeTiles(size);
    findings_.remark = absl::StrJoin(remarks_, " ");
    return std::move(findings_);
  }

 private:
  using SizesOf = absl::FunctionRef<std::set<int64_t>(const isa::ContractionAxes&)>;

  std::set<int64_t> HeadsOf(const isa::ContractionAxes& axes) const {
    const int64_t width = axes.k.size;
    if (axes.batch.size % 2 != 0 || 2 * width > side_ || width < subject_.chip().sublanes())
      return {};
    return {width};
  }

  std::set<int64_t> RaggedOf(const isa::ContractionAxes& axes) const {
    std::set<int64_t> sizes;
    for (const int64_t size : {axes.k.size, axes.n.size}) {
      if (size > side_ && size % side_ != 0) sizes.insert(size);
    }
    return sizes;
  }

  std::vector<int64_t> Costliest(size_t count, SizesOf sizes_of) const {
    std::map<int64_t, double> seconds;
    for (int s = 0; s < subject_.executable().steps_size(); ++s) {
      const isa::Step& step = subject_.executable().steps(s);
      if (!step.has_contraction()) continue;
      for (const int64_t size : sizes_of(isa::ContractionAxes(step.contraction())))
        seconds[size] += subject_.DeviceSecondsOf(s);
    }
    std::vector<int64_t> sizes;
    for (const auto& [size, total] : seconds) {
      if (pricer_.Matters(total)) sizes.push_back(size);
    }
    std::ranges::stable_sort(sizes, std::greater(), [&](int64_t size) { return seconds[size]; });
    sizes.resize(std::min(sizes.size(), count));
    return sizes;
  }

  Pricer::Matches KernelsWith(int64_t size, bool batched) const {
    return pricer_.Match([&](const isa::Step& step, const Cost&) {
      if (!step.has_contraction()) return false;
      const isa::ContractionAxes axes(step.contraction());
      return (!batched || axes.batch.size > 1) &&
             (axes.m.size == size || axes.k.size == size || axes.n.size == size);
    });
  }

  double ShareOf(const std::optional<Saving>& saving) const {
    if (!saving) return 0;
    return Share(saving->device_seconds * subject_.steps(), subject_.timeline.device.seconds);
  }

  std::string CostOf(const Saving& change) const {
    const double share = ShareOf(change);
    if (share > -kLeastShare) return "cost nothing more";
    return absl::StrFormat("add %s, or %s of the device's time",
                           FormatSeconds(-change.device_seconds), FormatPercent(-share));
  }

  void Add(std::string title, std::string evidence, std::string remedy, Saving saving,
           const Pricer::Matches& kernels) {
    saving.steps = kernels.steps;
    findings_.found.push_back(
        {std::move(title), std::move(evidence), std::move(remedy), std::move(saving)});
  }

  // False if there are no such heads.
  bool TryWiderHeads(int64_t width) {
    const Pricer::Matches kernels = KernelsWith(width, /*batched=*/true);
    // As many as fit the array, or else as the number of heads allows.
    for (int64_t times = side_ / width, tried = 0; times > 1 && tried < 3; times /= 2, ++tried) {
      const std::optional<Saving> saving =
          pricer_.OfModule([&](hlo::Module& module) { return MergeHeads(module, width, times); });
      if (!saving) continue;
      if (ShareOf(saving) < kLeastShare) return true;
      Add(absl::StrFormat("Heads of %d leave the array part empty", width),
          absl::StrFormat("A head of %d fills %s of an array that is %d cells wide. That "
                          "applies to %s.",
                          width,
                          FormatPercent(static_cast<double>(width) / static_cast<double>(side_)),
                          side_, pricer_.Describe(kernels)),
          absl::StrFormat("Use heads of %d, and %s as many. The weights keep their size, but the "
                          "model must be trained that way.",
                          width * times, times == 2 ? "half" : absl::StrCat("1/", times)),
          *saving, kernels);
      return true;
    }
    return false;
  }

  void TryWholeTiles(int64_t size) {
    const int64_t above = RoundUp(size, side_);
    const int64_t below = above - side_;
    const auto price = [&](int64_t new_size) {
      return pricer_.OfModule([&](hlo::Module& module) { return Resize(module, size, new_size); });
    };
    const std::optional<Saving> padded = price(above);
    if (!padded) return;  // It is no dimension of the model's, but a product of several.
    const std::optional<Saving> cut =
        (size - below) * kCutOneIn <= size ? price(below) : std::nullopt;
    const bool pads = 2 * ShareOf(padded) >= ShareOf(cut);
    const std::optional<Saving>& saving = pads ? padded : cut;
    if (ShareOf(saving) < kLeastShare) {
      remarks_.push_back(absl::StrFormat(
          "%s is no multiple of %d, but %s would %s.", Count(size), side_, Count(above),
          ShareOf(padded) > -kLeastShare ? "be no faster" : CostOf(*padded)));
      return;
    }
    const Pricer::Matches kernels = KernelsWith(size, /*batched=*/false);
    Add(absl::StrFormat("A size of %s does not fill its last tile", Count(size)),
        absl::StrFormat(
            "The array takes %d at a time, so %s takes as many tiles as %s. That applies to %s.",
            side_, Count(size), Count(above), pricer_.Describe(kernels)),
        pads ? absl::StrFormat("Pad it to %s.", Count(above))
             : absl::StrFormat("Cut it to %s. Growing it to %s instead would %s.", Count(below),
                               Count(above), CostOf(*padded)),
        *saving, kernels);
  }

  Pricer& pricer_;
  const Subject& subject_;
  int64_t side_;
  Findings findings_;
  std::vector<std::string> remarks_;
};

}  // namespace

Findings FindWastefulShapes(Pricer& pricer) { return ShapeTrials(pricer).Find(); }

}  // namespace systola::profiler
