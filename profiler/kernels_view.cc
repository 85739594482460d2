#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/format.h"
#include "driver/diagnosis.h"
#include "driver/host_memory.h"
#include "profiler/scopes.h"
#include "profiler/sources.h"
#include "profiler/views.h"
#include "systolic/chip.h"
#include "systolic/plan.h"

namespace systola::profiler {
namespace {

using Paths = std::vector<std::vector<std::string>>;

double VectorPeak(const Chip& chip) {
  return chip.clock_ghz() * 1e9 * chip.cores() * chip.sublanes() * chip.lanes() *
         chip.vector_alus();
}

// Of the arrays' steps, those in which rows stream. In the rest, weights go in and sums drain.
double StreamingShare(const isa::Step& step, double cycles, const Chip& chip) {
  const isa::Plan& plan = step.plan();
  const int64_t rows =
      isa::WavesOf({plan.block_batch(), plan.block_m(), plan.block_n()}, chip).piece_rows;
  const auto period = static_cast<double>(isa::TilePeriod(rows, chip));
  const auto ends = static_cast<double>(2 * chip.mxu_rows() + chip.mxu_columns() - 2 + rows);
  const double tiles = (cycles - ends + period) / period;
  return std::clamp(Share(tiles * static_cast<double>(rows), cycles), 0.0, 1.0);
}

// In seconds for one run. For the most part they overlap.
Json StagesOf(const isa::Step& step, const Kernel& kernel, const Subject& subject) {
  const Cost& cost = kernel.each;
  Json stages = Json::object();
  const auto add = [&](const char* stage, double seconds) {
    if (seconds > 1e-6 * cost.seconds) stages[stage] = Brief(seconds);
  };
  add("dma", cost.hbm_seconds);
  if (step.has_collective()) {
    const StepTotals& totals = subject.timeline.steps[kernel.step];
    add("links", totals.link_end - totals.link_start);
    add("exposed", cost.exposed_link_seconds);
    return stages;
  }
  if (step.has_contraction()) {
    const double streaming = StreamingShare(step, cost.array_cycles, subject.chip());
    add("weight_load", cost.array_seconds * (1 - streaming));
    add("stream", cost.array_seconds * streaming);
  }
  add(step.has_contraction() ? "epilogue" : "vector", cost.vector_seconds);
  add("cross_lane", cost.cross_lane_seconds);
  add("launch", LaunchSeconds(cost, subject.chip()));
  return stages;
}

void AddContractionPlan(const isa::Step& step, const Chip& chip, Json& lines) {
  const isa::Contraction& contraction = step.contraction();
  const isa::ContractionAxes axes(contraction);
  const isa::Plan& plan = step.plan();
  const auto extents = [&](int64_t batch, int64_t m, int64_t k, int64_t n) {
    return absl::StrFormat("%sm %d, k %d, n %d",
                           axes.batch.size > 1 ? absl::StrCat("batch ", batch, ", ") : "", m, k, n);
  };
  const auto filled = [](int64_t size, int64_t unit) {
    return static_cast<double>(size) / static_cast<double>(RoundUp(size, unit));
  };
  lines["Size"] = extents(axes.batch.size, axes.m.size, axes.k.size, axes.n.size);
  lines["Block"] = extents(plan.block_batch(), plan.block_m(), plan.block_k(), plan.block_n());
  lines["Order"] = absl::StrCat(plan.n_outermost() ? "n" : "m", " outermost");
  if (chip.cores() > 1)
    lines["Cores split"] = absl::AsciiStrToLower(isa::Plan::Axis_Name(plan.core_axis()));
  lines["Operands"] =
      absl::StrFormat("%s, %d %s", Name(static_cast<ElementType>(contraction.operand_type())),
                      contraction.passes(), contraction.passes() == 1 ? "pass" : "passes");
  lines["Array filled"] =
      FormatPercent(filled(axes.k.size, chip.mxu_rows()) * filled(axes.n.size, chip.mxu_columns()));
  lines["Vector memory"] = FormatBytes(isa::Footprint(contraction).Bytes(plan));
}

Json PlanOf(const isa::Step& step, const Cost& cost, const Chip& chip) {
  Json lines = Json::object();
  const isa::Plan& plan = step.plan();
  if (step.has_contraction()) {
    AddContractionPlan(step, chip, lines);
  } else if (!step.loop().sizes().empty()) {
    lines["Block"] =
        absl::StrCat(std::min(plan.block_points(), Product(step.loop().sizes())), " points");
    lines["Vector ops"] = absl::StrCat(step.loop().program().ops_size(), " at each point");
    if (plan.joins_producer()) lines["First sweep"] = "rides on its producer";
    if (plan.joins_consumer()) lines["Last sweep"] = "rides on its reader";
  }
  if (!lines.empty()) lines["Buffering"] = plan.double_buffered() ? "double" : "single";
  for (size_t link = 0; link < kLinkNames.size(); ++link) {
    if (cost.link_bytes[link] > 0)
      lines[absl::StrCat("Sent on ", kLinkNames[link])] = FormatBytes(cost.link_bytes[link]);
  }
  return lines;
}

void AddTimes(double device_seconds, double wall_seconds, const Subject& subject, Json& row) {
  row["device_seconds"] = device_seconds;
  row["device_seconds_per_step"] = Brief(device_seconds / subject.steps());
  row["share"] = Brief(Share(device_seconds, subject.timeline.device.seconds));
  row["wall_seconds_per_step"] = Brief(wall_seconds / subject.steps());
}

Json RowOf(const Kernel& kernel, const Subject& subject) {
  const isa::Step& step = subject.executable().steps(kernel.step);
  const isa::Origin& chief = ChiefOf(step);
  const Chip& chip = subject.chip();
  const Cost& cost = kernel.each;
  Json row;
  row["id"] = kernel.step;
  row["name"] = KernelName(step);
  row["kernel"] = TitleOf(step, subject.executable());
  row["category"] = CategoryOf(step, subject.executable());
  row["source"] = chief.source_file().empty()
                      ? ""
                      : absl::StrCat(Clipped(chief.source_file()), ":", chief.source_line());
  row["bound"] = BoundOf(kernel, chip);
  row["runs_per_step"] = Brief(kernel.runs / subject.steps());
  AddTimes(kernel.device_seconds(), kernel.wall_seconds, subject, row);
  row["device_seconds_per_run"] = Brief(cost.seconds);
  row["hbm_bytes_per_run"] = Brief(cost.hbm_bytes);
  row["hbm_bytes_per_step"] = Brief(kernel.runs * cost.hbm_bytes / subject.steps());
  row["hbm_utilisation"] = Brief(HbmUtilisation(cost.hbm_bytes, cost.seconds, chip));
  const double operations = step.has_contraction()
                                ? cost.flops
                                : cost.vector_seconds * VectorPeak(chip) * chip.vector_efficiency();
  row["operations_per_run"] = Brief(operations);
  row["operations_per_second"] = Brief(Share(operations, cost.seconds));
  row["operations_per_byte"] =
      cost.hbm_bytes > 0 ? Json(Brief(operations / cost.hbm_bytes)) : Json();
  row["mxu_utilisation"] =
      step.has_contraction() ? Json(Brief(Share(kernel.seconds_at_peak, cost.seconds))) : Json();
  row["stages"] = StagesOf(step, kernel, subject);
  row["plan"] = PlanOf(step, cost, chip);
  return row;
}

Json UnlistedRow(std::span<const Kernel> rest, const Subject& subject) {
  double device_seconds = 0;
  double wall_seconds = 0;
  for (const Kernel& kernel : rest) {
    device_seconds += kernel.device_seconds();
    wall_seconds += kernel.wall_seconds;
  }
  Json row = {{"id", Kernels::kUnlisted},
              {"name", Kernels::kUnlistedName},
              {"kernel", absl::StrCat(rest.size(), " smaller kernels")},
              {"category", "other"}};
  AddTimes(device_seconds, wall_seconds, subject, row);
  return row;
}

// Each row gets its group in each of the groupings.
Json GroupingsOf(const Subject& subject, const Kernels& kernels, Json& rows) {
  Paths scopes;
  Paths folded;
  Paths categories;
  for (const Kernel& kernel : kernels.all) {
    const isa::Step& step = subject.executable().steps(kernel.step);
    scopes.push_back(ScopesOf(ChiefOf(step).op_name()));
    for (std::string& scope : folded.emplace_back(scopes.back())) scope = WithoutNumbers(scope);
    categories.push_back({CategoryOf(step, subject.executable())});
  }
  Json groupings = Json::object();
  for (const auto& [name, paths] : {std::pair("scope", &scopes), std::pair("layer", &folded),
                                    std::pair("category", &categories)}) {
    Grouping grouping = Group(*paths, kernels, subject);
    groupings[name] = std::move(grouping.groups);
    for (size_t k = 0; k < rows.size(); ++k) rows[k]["groups"][name] = grouping.members[k];
  }
  return groupings;
}

Json RooflineOf(const Subject& subject, const Kernels& kernels) {
  const Chip& chip = subject.chip();
  double peak = PeakFlops(chip, chip.bf16_rate());
  for (const Kernel& kernel : kernels.all) {
    const isa::Step& step = subject.executable().steps(kernel.step);
    if (step.has_contraction()) peak = std::max(peak, PeakFlopsOf(step.contraction(), chip));
  }
  const double bandwidth = chip.hbm_gb_per_s() * 1e9;
  const auto roof = [&](std::string_view name, std::string_view unit, double rate) {
    return Json{{"name", name},
                {"unit", unit},
                {"operations_per_second", rate},
                {"ridge", rate / bandwidth}};
  };
  return {{"hbm_bytes_per_second", bandwidth},
          {"roofs", {roof("MXUs", "mxu", peak), roof("Vector unit", "vector", VectorPeak(chip))}}};
}

}  // namespace

void AddKernels(const Subject& subject, const Kernels& kernels, Json& profile) {
  const size_t listed = std::min(kernels.all.size(), Kernels::kMostListed);
  Sources sources(subject.program);
  Json rows = Json::array();
  for (const Kernel& kernel : std::span(kernels.all).first(listed))
    sources.Cite(kernel.step, rows.emplace_back(RowOf(kernel, subject)));
  profile["groupings"] = GroupingsOf(subject, kernels, rows);
  if (listed < kernels.all.size())
    rows.push_back(UnlistedRow(std::span(kernels.all).subspan(listed), subject));
  profile["kernels"] = std::move(rows);
  profile["hlo"] = std::move(sources.hlo);
  profile["sources"] = std::move(sources.sources);
  profile["roofline"] = RooflineOf(subject, kernels);
}

}  // namespace systola::profiler
