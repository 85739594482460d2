#include "cli/overlap_training.h"

#include <iostream>

#include "cli/pod_choice.h"
#include "cli/settings.h"
#include "models/data/data_file.h"
#include "models/data/pipeline.h"
#include "models/train/model_files.h"
#include "models/train/trainer.h"

namespace systola::cli {
namespace {

constexpr std::string_view kDefaultModel = "openai-community/gpt2";

}  // namespace

void OverlapTraining::AddFlags(Flags& flags) {
  const auto add = [&](const std::string& name, const std::string& value, Flags::Field field,
                       const std::string& help) {
    return flags.Value(name, value, field, help).Excludes("PROGRAM");
  };
  add("--model", "M", &model_,
      "A folder, a Hugging Face name or a config.json (default: GPT-2 small)");
  add("--data", "FILE", &recipe_.data, "Text, JSON Lines or prepared tokens; may be repeated");
  add("--field", "KEY", &recipe_.field, "Of the text in each JSON line (default: text)");
  add("--tokenizer", "M", &tokenizer_, "As for `train`");
  add("--batch", "B", &recipe_.batch, "As for `train`").Between(1, 65536);
  add("--sequence", "S", &recipe_.sequence, "As for `train`").Between(1, 1e9);
  add("--accumulate", "N", &recipe_.accumulate, "As for `train`").Between(1, 65536);
}

std::vector<std::string> OverlapTraining::Inputs() const {
  std::vector<std::string> inputs = recipe_.data;
  inputs.push_back(model_);
  return inputs;
}

absl::StatusOr<Program> OverlapTraining::Open(const Options& options, Feeds& feeds) {
  models::Gpt2Config config;
  const std::string model = model_.empty() ? std::string(kDefaultModel) : model_;
  if (!model_.empty() || !recipe_.data.empty()) {
    ASSIGN_OR_RETURN(const std::string path, models::ConfigPath(model));
    ASSIGN_OR_RETURN(config, models::ReadGpt2Config(path));
  }
  ASSIGN_OR_RETURN(const Chip chip, ChooseChip(options));
  const CompileOptions compile = SessionOptionsOf(options, chip).compile;
  models::Recipe recipe = recipe_;
  if (!options.precision.empty()) recipe.precision = options.precision;
  ASSIGN_OR_RETURN(recipe.devices, CountDevices(options, chip));
  ASSIGN_OR_RETURN(recipe, models::Settle(recipe, config.context));
  tokens_per_step_ = recipe.tokens_per_step();
  description_ = absl::StrCat(model_.empty() ? "GPT-2 small" : model_, ", training on ",
                              recipe.batch, " x ", recipe.sequence, " tokens a device");
  if (!recipe.data.empty()) {
    const models::DataOptions data{.files = {recipe.data, recipe.field},
                                   .batch = recipe.accumulate * recipe.batch,
                                   .sequence = recipe.sequence,
                                   .seed = options.seed};
    ASSIGN_OR_RETURN(const models::SavedTokenizer saved,
                     models::SavedTokenizer::Choose(model, tokenizer_, data.files));
    if (options.given.contains("--field")) std::cerr << models::UnusedFieldNotice(recipe.data);
    ASSIGN_OR_RETURN(models::DataPipeline pipeline,
                     models::DataPipeline::Open(data, saved.tokenizer));
    feeds = pipeline.Feed(feeds);
  }
  return models::CompileTrainLoop(config, recipe, compile);
}

}  // namespace systola::cli
