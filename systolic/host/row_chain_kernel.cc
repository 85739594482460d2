#include <algorithm>
#include <optional>

#include "systolic/host/row_chain.h"
#include "systolic/kernels/loop_kernel.h"
#include "systolic/kernels/loop_tiling.h"
#include "systolic/matmul/many_tiny.h"
#include "systolic/matmul/matmul_kernel.h"

namespace systola {
namespace {

// A few groups of rows, whatever the target. Fewer rows skip more of what a causal mask hides.
constexpr int64_t kBlockRows = 48;
// Each block of rows reads all of its batch's panels again, so they must stay in the cache.
constexpr int64_t kMaxPanelElements = 1 << 19;
// In multiply-adds.
constexpr double kParallelWork = 1 << 15;

bool HasSmallPanels(const RowChain::Product& product) {
  const isa::ContractionAxes axes(*product.contraction);
  return (product.rows_are_n ? axes.m : axes.n).size * axes.k.size <= kMaxPanelElements &&
         axes.batch.size > 1;
}

MatmulPlan::RowBlocks BlocksOf(const RowChain::Product& product, int threads) {
  const isa::ContractionAxes axes(*product.contraction);
  const int64_t all_rows = axes.batch.size * (product.rows_are_n ? axes.n : axes.m).size;
  return {.swapped = product.rows_are_n, .rows = std::min(CeilDiv(all_rows, threads), kBlockRows)};
}

class RowChainKernel final : public HostKernel {
 public:
  RowChainKernel(const RowChain& chain, const HostPlanning& planning)
      : first_(*chain.first.contraction, planning, BlocksOf(chain.first, planning.threads)),
        loop_(*chain.loop, planning),
        columns_may_be_left_out_(chain.columns_may_be_left_out),
        used_buffers_(chain.buffers) {
    if (chain.second)
      second_.emplace(*chain.second->contraction, planning,
                      BlocksOf(*chain.second, planning.threads));
    ScratchLayout layout;
    layout.Take(first_.scratch_bytes());
    loop_offset_ = layout.Take(loop_.scratch_bytes());
    second_offset_ = layout.Take(second_ ? second_->scratch_bytes() : 0);
    buffers_offset_ =
        layout.Take((used_buffers_.back() + 1) * static_cast<int64_t>(sizeof(std::byte*)));
    for (const RowChain::Passed& passed : chain.passed) {
      passed_.push_back({passed, layout.Take(passed.row_bytes * first_.plan().max_block_rows)});
    }
    scratch_bytes_ = layout.bytes();
    const double work = static_cast<double>(Product(isa::ToDims(chain.first.contraction->sizes())));
    parallel_ = work > kParallelWork;
  }

  int64_t scratch_bytes() const override { return scratch_bytes_; }

  absl::Status Run(const KernelContext& context) override {
    const std::byte* const first_panels = first_.PreparePanels(context);
    const std::byte* const second_panels = second_ ? second_->PreparePanels(context) : nullptr;
    const int64_t blocks = first_.plan().batch.size * first_.plan().row_blocks;
    const int64_t tasks = parallel_ ? blocks : 1;
    context.workers.Run(tasks, [&](Workers::Share& share) {
      std::byte* const scratch = share.scratch();
      auto** const buffers = reinterpret_cast<std::byte**>(scratch + buffers_offset_);
      for (int buffer : used_buffers_) buffers[buffer] = context.buffers[buffer];
      MatmulKernel::Worker first{scratch, buffers, first_panels};
      MatmulKernel::Worker second{scratch + second_offset_, buffers, second_panels};
      for (int64_t task = 0; share.Next(task);) {
        for (int64_t block = blocks / tasks * task; block < blocks / tasks * (task + 1); ++block) {
          RunBlock(block, buffers, first, second);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  struct Passed : RowChain::Passed {
    int64_t offset;
  };

  void RunBlock(int64_t block, std::byte** buffers, MatmulKernel::Worker& first,
                MatmulKernel::Worker& second) const {
    const MatmulPlan& plan = first_.plan();
    Range rows = plan.RowsOf(block % plan.row_blocks);
    rows.begin += block / plan.row_blocks * plan.rows.size;
    // The buffer would start here if the block in the scratch were part of it.
    for (const Passed& passed : passed_) {
      buffers[passed.buffer] = first.scratch + (passed.offset - rows.begin * passed.row_bytes);
    }
    first_.RunRowBlock(first, block,
                       columns_may_be_left_out_ ? loop_.ColumnsNeeded(rows) : plan.cols.size);
    loop_.RunRows(first.scratch + loop_offset_, buffers, rows);
    if (second_) second_->RunRowBlock(second, block, second_->plan().cols.size);
  }

  MatmulKernel first_;
  LoopKernel loop_;
  std::optional<MatmulKernel> second_;
  bool columns_may_be_left_out_;
  std::vector<int> used_buffers_;  // In ascending order.
  bool parallel_;
  std::vector<Passed> passed_;

  int64_t loop_offset_;
  int64_t second_offset_;
  int64_t buffers_offset_;
  int64_t scratch_bytes_;
};

}  // namespace

bool IsWorthJoining(const RowChain& chain) {
  return !IsManyTiny(*chain.first.contraction) && HasSmallPanels(chain.first) &&
         (!chain.second || HasSmallPanels(*chain.second)) &&
         HoldsWholeRows(ChooseTiling(*chain.loop));
}

std::unique_ptr<HostKernel> PlanRowChain(const RowChain& chain, const HostPlanning& planning) {
  return std::make_unique<RowChainKernel>(chain, planning);
}

}  // namespace systola
