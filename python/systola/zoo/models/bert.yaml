# The sizes of google-bert/bert-base-uncased.
format: 1
description: BERT base, with masked tokens and the next sentence
task: pretraining
architecture: bert
batch: 8
sequence: 128
learning-rate: 1e-4
config:
  vocab_size: 30522
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  max_position_embeddings: 512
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
