#include <unistd.h>

#include <iostream>
#include <utility>

#include "cli/commands.h"
#include "cli/quantization.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "models/session/generate.h"
#include "models/session/quantize.h"

namespace systola::cli {
namespace {

Json ToJson(const models::Elapsed& elapsed) {
  return {{"wall_seconds", elapsed.wall_seconds}, {"device_seconds", elapsed.device_seconds}};
}

class GenerateCommand final : public Command {
 public:
  Help help() const override {
    return {"generate", "Stream text from a GPT-2",
            "--model openai-community/gpt2 --prompt \"Once upon a time\" --tokens 32"};
  }

  void AddFlags(Flags& flags) override {
    flags.Value("--model", "M", &model_, "A folder, or a Hugging Face name").Required();
    flags.Value("--prompt", "TEXT", &prompt_, "The text to continue").Required();
    flags.Value("--tokens", "N", &tokens_, "The most new tokens (default: 64)").Between(0, 1e9);
    flags.Value("--temperature", "T", &temperature_, "0 is greedy (default: 1)").Between(0, 1e6);
    flags.Value("--top-k", "K", &top_k_, "Sample from the K likeliest tokens (default: 0, all)")
        .Between(0, 1e9);
    flags
        .Value("--top-p", "P", &top_p_,
               "Sample from the likeliest that hold this share (default: 1)")
        .Between(0, 1);
    AddQuantizeFlag(flags, quantize_);
    AddSeed(flags, options, "For sampling (default: 0)");
    AddCompileFlags(flags, options);
    AddEngineFlags(flags, options);
  }

  absl::Status Run() override {
    ASSIGN_OR_RETURN(const Chip chip, ChooseChip(options));
    ASSIGN_OR_RETURN(models::Checkpoint model, models::LoadCheckpoint(model_));
    if (!quantize_.empty()) {
      ASSIGN_OR_RETURN(model,
                       models::QuantizeToInt8(std::move(model), RunOptionsOf(options).threads));
    }
    // The prompt is shown with the first new text, so that an error never follows half an answer.
    std::string_view unshown = prompt_;
    const auto show = [&](std::string_view text) {
      if (!options.json) std::cout << std::exchange(unshown, "") << text << std::flush;
    };
    ASSIGN_OR_RETURN(
        const models::Generation generation,
        models::Generate(model, prompt_, tokens_, {temperature_, top_k_, top_p_, options.seed},
                         SessionOptionsOf(options, chip), show));
    show("\n");
    for (const std::string& notice : generation.notices) std::cerr << notice << '\n';
    const auto decoded = static_cast<double>(std::ssize(generation.token_ids) - 1);
    if (!options.json && decoded > 0 && isatty(STDERR_FILENO) != 0) {
      std::cerr << "\ndecode: " << FormatRate(decoded / generation.decode.wall_seconds)
                << " tokens/s of wall time, "
                << FormatRate(decoded / generation.decode.device_seconds) << " of modelled "
                << chip.name() << " time\n";
    }
    const Report report{.json = {{"prompt_ids", generation.prompt_ids},
                                 {"token_ids", generation.token_ids},
                                 {"text", generation.text},
                                 {"prefill", ToJson(generation.prefill)},
                                 {"decode", ToJson(generation.decode)}}};
    report.Print(options.json);
    return absl::OkStatus();
  }

 private:
  std::string model_;
  std::string prompt_;
  std::string quantize_;
  int64_t tokens_ = 64;
  double temperature_ = 1;
  int64_t top_k_ = 0;
  double top_p_ = 1;
};

}  // namespace

std::unique_ptr<Command> MakeGenerate() { return std::make_unique<GenerateCommand>(); }

}  // namespace systola::cli
