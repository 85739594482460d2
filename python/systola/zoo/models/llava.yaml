# The sizes of llava-hf/llava-1.5-7b-hf.
format: 1
description: LLaVA 1.5 7B
task: image-text
architecture: llava
batch: 1
sequence: 512
learning-rate: 2e-5
config:
  image_token_index: 32000
  text_config:
    model_type: llama
    vocab_size: 32064
    hidden_size: 4096
    intermediate_size: 11008
    num_hidden_layers: 32
    num_attention_heads: 32
    max_position_embeddings: 4096
    rms_norm_eps: 1e-5
  vision_config:
    model_type: clip_vision_model
    hidden_size: 1024
    intermediate_size: 4096
    num_hidden_layers: 24
    num_attention_heads: 16
    image_size: 336
    patch_size: 14
tiny:
  batch: 2
  sequence: 8
  config:
    image_token_index: 95
    text_config:
      vocab_size: 96
      hidden_size: 32
      intermediate_size: 48
      num_hidden_layers: 2
      num_attention_heads: 4
      max_position_embeddings: 64
    vision_config:
      hidden_size: 16
      intermediate_size: 24
      num_hidden_layers: 2
      num_attention_heads: 2
      image_size: 8
      patch_size: 4
