format: 1
description: The base model of "Attention Is All You Need"
task: seq2seq
architecture: marian
batch: 8
sequence: 128
config:
  vocab_size: 37000
  d_model: 512
  encoder_layers: 6
  encoder_attention_heads: 8
  encoder_ffn_dim: 2048
  decoder_layers: 6
  decoder_attention_heads: 8
  decoder_ffn_dim: 2048
  activation_function: relu
  scale_embedding: true
  pad_token_id: 0
  decoder_start_token_id: 0
  eos_token_id: 1
  forced_eos_token_id: 1
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    d_model: 32
    encoder_layers: 2
    encoder_attention_heads: 4
    encoder_ffn_dim: 48
    decoder_layers: 2
    decoder_attention_heads: 4
    decoder_ffn_dim: 48
