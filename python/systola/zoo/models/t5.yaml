# The sizes of google-t5/t5-small.
format: 1
description: T5 small
task: seq2seq
architecture: t5
batch: 8
sequence: 128
config:
  vocab_size: 32128
  d_model: 512
  d_kv: 64
  d_ff: 2048
  num_layers: 6
  num_heads: 8
  decoder_start_token_id: 0
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    d_model: 32
    d_kv: 8
    d_ff: 48
    num_layers: 2
    num_heads: 4
