# The sizes of mistralai/Mistral-7B-v0.1.
format: 1
description: Direct preference optimisation of Mistral 7B
task: preference
architecture: mistral
batch: 1
sequence: 1024
learning-rate: 5e-7
config:
  vocab_size: 32000
  hidden_size: 4096
  intermediate_size: 14336
  num_hidden_layers: 32
  num_attention_heads: 32
  max_position_embeddings: 32768
  num_key_value_heads: 8
  sliding_window: 4096
  rms_norm_eps: 1e-5
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    hidden_size: 32
    intermediate_size: 48
    num_hidden_layers: 2
    num_attention_heads: 4
    max_position_embeddings: 64
    num_key_value_heads: 2
    sliding_window: 4
