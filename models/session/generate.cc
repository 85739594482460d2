#include "models/session/generate.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace systola::models {
namespace {

absl::StatusOr<Generation> ReadPrompt(const Checkpoint& model, std::string_view prompt) {
  Generation generation{.prompt_ids = model.tokenizer.Encode(prompt)};
  if (generation.prompt_ids.empty()) {
    if (!model.config.bos_token_id) {
      return Error(
          "error: the prompt is empty, and the model has no bos_token_id to start from\n"
          "hint: give some text with --prompt");
    }
    generation.prompt_ids = {*model.config.bos_token_id};
    generation.notices.emplace_back(
        "note: the prompt is empty, so the text starts from the beginning-of-text token");
  }
  if (std::ssize(generation.prompt_ids) >= model.config.context) {
    return Error("error: the prompt has ", generation.prompt_ids.size(),
                 " tokens, and the model's context holds ", model.config.context,
                 " with the new ones\nhint: shorten the prompt to at most ",
                 model.config.context - 1, " tokens");
  }
  return generation;
}

}  // namespace

absl::StatusOr<Generation> Generate(const Checkpoint& model, std::string_view prompt,
                                    int64_t tokens, const Sampling& sampling,
                                    const SessionOptions& options,
                                    absl::FunctionRef<void(std::string_view)> on_text) {
  ASSIGN_OR_RETURN(Generation generation, ReadPrompt(model, prompt));
  const int64_t prompt_length = std::ssize(generation.prompt_ids);
  const int64_t count = std::min(tokens, model.config.context - prompt_length);
  if (count == 0) return generation;
  // The last token is never fed back.
  ASSIGN_OR_RETURN(Session session,
                   Session::Create(model, 1, prompt_length, prompt_length + count - 1, options));
  Sampler sampler(sampling);
  StreamDecoder decoder(model.tokenizer);
  const auto emit = [&](const std::string& piece) {
    generation.text += piece;
    on_text(piece);
  };
  std::vector<int32_t>& ids = generation.token_ids;
  bool ended = false;
  while (std::ssize(ids) < count && !ended) {
    Elapsed& elapsed = ids.empty() ? generation.prefill : generation.decode;
    const double start = WallNow();
    ASSIGN_OR_RETURN(const Tensor logits, ids.empty() ? session.Prefill(generation.prompt_ids)
                                                      : session.Decode(std::span(ids).last(1)));
    elapsed.device_seconds =
        session.device_seconds() - (ids.empty() ? 0 : generation.prefill.device_seconds);
    ids.push_back(sampler.Sample(LogitsOf(logits, 0)));
    elapsed.wall_seconds += WallNow() - start;
    emit(decoder.Push(ids.back()));
    session.ReleasePrefill();
    ended = absl::c_linear_search(model.config.eos_token_ids, ids.back());
  }
  emit(decoder.Finish());
  if (count < tokens && !ended) {
    generation.notices.push_back(absl::StrCat("note: stopped after ", count,
                                              " new tokens, at the end of the model's context of ",
                                              model.config.context));
  }
  return generation;
}

}  // namespace systola::models
