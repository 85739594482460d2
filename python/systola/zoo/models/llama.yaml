# The sizes of meta-llama/Llama-2-7b-hf.
format: 1
description: LLaMA 2 7B
task: causal-lm
architecture: llama
batch: 1
sequence: 2048
config:
  vocab_size: 32000
  hidden_size: 4096
  intermediate_size: 11008
  num_hidden_layers: 32
  num_attention_heads: 32
  max_position_embeddings: 4096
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
