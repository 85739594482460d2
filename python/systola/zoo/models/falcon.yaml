# The sizes of tiiuae/falcon-7b.
format: 1
description: Falcon 7B
task: causal-lm
architecture: falcon
batch: 1
sequence: 2048
config:
  vocab_size: 65024
  hidden_size: 4544
  num_hidden_layers: 32
  num_attention_heads: 71
  multi_query: true
  parallel_attn: true
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    hidden_size: 32
    num_hidden_layers: 2
    num_attention_heads: 4
