#include <algorithm>
#include <functional>

#include "driver/random_inputs.h"
#include "systolic/chip.h"
#include "systolic/listing.h"
#include "systolic/stepped/core.h"
#include "tests/stepped/testing.h"

namespace systola {
namespace {

using isa::TileInstruction;
using testing::AllOf;
using testing::HasSubstr;
using Stream = std::vector<TileInstruction>;

// A 16x8x24 matmul on one 8x8 array, in 2 x 3 blocks.
isa::Executable SmallMatmul() {
  Chip chip = Must(FindChip(kDefaultChip));
  chip.set_cores(1);
  chip.set_mxus_per_core(1);
  chip.set_mxu_rows(8);
  chip.set_mxu_columns(8);
  isa::Executable executable = CompileText(MatmulText(16, 8, 24), {.chip = chip});
  isa::Plan& plan = *executable.mutable_steps(0)->mutable_plan();
  plan.set_block_m(8);
  plan.set_block_n(8);
  plan.set_block_k(8);
  plan.set_n_outermost(false);
  plan.set_double_buffered(true);
  return executable;
}

Stream Unrolled(const isa::Executable& executable) {
  const isa::Step& step = executable.steps(0);
  Stream stream;
  Unroll(step, isa::TileLayout(step), executable.chip(), 0, [&](const TileInstruction& next) {
    stream.push_back(next);
    return true;
  });
  return stream;
}

absl::Status Follow(const isa::Executable& executable, const Stream& stream) {
  const stepped::KernelCode code(executable.steps(0), executable.chip());
  Buffer scratch(code.scratch_bytes());
  std::vector<std::vector<std::byte>> hbm;
  std::vector<std::byte*> buffers;
  for (const isa::Buffer& buffer : executable.buffers()) {
    buffers.push_back(hbm.emplace_back(buffer.bytes()).data());
  }
  stepped::Core core(code, scratch.mutable_data(), buffers.data());
  for (const TileInstruction& instruction : stream) RETURN_IF_ERROR(core.Issue(instruction));
  return core.Finish();
}

Stream::iterator First(Stream& stream, TileInstruction::Code code) {
  return std::ranges::find(stream, code, &TileInstruction::code);
}

TEST(TileInstructions, KeepABlockThatTheNextOneNeeds) {
  const Stream stream = Unrolled(SmallMatmul());
  // Each of the two blocks of x comes in once, and each of the three of w twice.
  EXPECT_EQ(std::ranges::count(stream, TileInstruction::kDmaIn, &TileInstruction::code), 2 + 6);
  EXPECT_EQ(std::ranges::count(stream, TileInstruction::kDmaOut, &TileInstruction::code), 6);
}

TEST(TileInstructions, AreListedUpToALimit) {
  EXPECT_THAT(isa::Listing(SmallMatmul()), HasSubstr(R"(
      core 0: dma_in b0[m 0:8, k 0:8] -> 0x0
      core 0: dma_in b1[k 0:8, n 0:8] -> 0x200
      core 0: wait 0x0
      core 0: wait 0x200
      core 0: dma_in b1[k 0:8, n 8:16] -> 0x300
      core 0: load_weights mxu0 [k 0:8, n 0:8] 0x200
      core 0: stream_rows mxu0 [m 0:8, k 0:8, n 0:8] 0x0, 8 steps, zero -> queue
      core 0: vector mxu0 [m 0:8, n 0:8] -> 0x400
      core 0: dma_out 0x400 -> b2[m 0:8, n 0:8]
)"));
  EXPECT_THAT(isa::Listing(CompileText(MatmulText(1 << 20, 1 << 20, 1 << 20), {})),
              HasSubstr("and at least 1000000 more"));
}

TEST(SteppedEngine, RefusesADoctoredStream) {
  const auto drop = [](TileInstruction::Code code) {
    return [code](Stream& stream) { stream.erase(First(stream, code)); };
  };
  const std::pair<std::function<void(Stream&)>, std::string> cases[] = {
      {[](Stream&) {}, "ok"},
      {drop(TileInstruction::kWait), "has not arrived: nothing has waited for its DMA"},
      {drop(TileInstruction::kDmaIn), "which no DMA is moving"},
      {drop(TileInstruction::kLoadWeights), "its weights have not arrived"},
      {drop(TileInstruction::kStreamRows), "no rows have used the array's last weights"},
      {[](Stream& stream) { stream[0].block[isa::kMAxis].begin = 8; },
       "has not arrived: the place is empty or holds another"},
      {[](Stream& stream) { stream[1].places[0].address = 4; }, "which a DMA is still moving"},
      {[](Stream& stream) { stream[0].places[0].address = 1 << 30; }, "overflows"},
      {[](Stream& stream) { stream.push_back(*First(stream, TileInstruction::kVector)); },
       "sums that never leave"},
  };
  const isa::Executable executable = SmallMatmul();
  for (const auto& [doctor, message] : cases) {
    Stream stream = Unrolled(executable);
    doctor(stream);
    EXPECT_THAT(MessageOf(Follow(executable, stream)), HasSubstr(message));
  }
}

TEST(SteppedEngine, RefusesAPlanThatOverflowsTheVectorMemory) {
  isa::Executable executable = SmallMatmul();
  const std::vector<Tensor> arguments = RandomInputs(isa::ShapesOf(executable.parameters()), 0);
  const auto run_in = [&](double bytes) {
    executable.mutable_chip()->set_vmem_mib(bytes / (1 << 20));
    return MessageOf(RunOn(PlanSteppedHost, executable, arguments));
  };
  // Two copies each of x, w and y, and the sums.
  EXPECT_EQ(run_in(7 * 256), "ok");
  EXPECT_THAT(run_in(7 * 256 - 1),
              AllOf(HasSubstr("test.hlo:4: error: y cannot run: its plan overflows"),
                    HasSubstr("take 1792 bytes, and a core has 1791\nhint: ")));
}

}  // namespace
}  // namespace systola
