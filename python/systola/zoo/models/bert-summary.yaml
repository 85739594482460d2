# The sizes of google-bert/bert-base-uncased.
format: 1
description: BERT base, which picks the sentences of a summary
task: extractive-summary
architecture: bert
batch: 2
sequence: 512
learning-rate: 5e-5
config:
  vocab_size: 30522
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  max_position_embeddings: 512
  num_labels: 2
tiny:
  batch: 2
  sequence: 24
  config:
    vocab_size: 96
    hidden_size: 32
    intermediate_size: 48
    num_hidden_layers: 2
    num_attention_heads: 4
    max_position_embeddings: 64
