#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace systola::models {

enum class Activation : uint8_t { kGeluTanh, kGeluErf, kRelu, kSilu };

// As config.json spells it.
std::string_view NameOf(Activation activation);

// The defaults are GPT-2 small. Comments give the keys of config.json where the names differ.
struct Gpt2Config {
  int64_t vocab_size = 50257;
  int64_t context = 1024;         // n_positions
  int64_t width = 768;            // n_embd
  int64_t layers = 12;            // n_layer
  int64_t heads = 12;             // n_head
  int64_t mlp_width = 4 * width;  // n_inner
  double layer_norm_epsilon = 1e-5;
  Activation activation = Activation::kGeluTanh;
  bool scale_attn_weights = true;
  bool scale_attn_by_inverse_layer_idx = false;
  bool tie_word_embeddings = true;
  // Ids outside the vocabulary, which small models often inherit, are left out.
  std::optional<int32_t> bos_token_id = 50256;
  std::vector<int32_t> eos_token_ids = {50256};
  // Not in config.json. Each matrix that is multiplied is s8, with a scale for each column.
  bool int8_weights = false;

  int64_t head_width() const { return width / heads; }
  bool operator==(const Gpt2Config&) const = default;
};

// Reads a config.json of Hugging Face transformers. Letter case and punctuation in keys and names
// do not matter; keys with no effect on the forward pass are ignored.
absl::StatusOr<Gpt2Config> ReadGpt2Config(const std::string& path);

}  // namespace systola::models
