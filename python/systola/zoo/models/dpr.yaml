# The sizes of facebook/dpr-question_encoder-single-nq-base and its ctx_encoder.
format: 1
description: Dense passage retrieval, with two BERT base encoders
task: retrieval
architecture: dpr
batch: 8
sequence: 128
learning-rate: 1e-5
config:
  vocab_size: 30522
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  max_position_embeddings: 512
tiny:
  batch: 3
  sequence: 8
  config:
    vocab_size: 96
    hidden_size: 32
    intermediate_size: 48
    num_hidden_layers: 2
    num_attention_heads: 4
    max_position_embeddings: 64
