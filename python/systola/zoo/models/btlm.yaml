# The sizes of cerebras/btlm-3b-8k-base.
format: 1
description: BTLM 3B 8K
task: causal-lm
architecture: btlm
batch: 1
sequence: 2048
config:
  vocab_size: 50257
  n_positions: 8192
  n_embd: 2560
  n_layer: 32
  n_head: 32
  n_inner: 6826
  activation_function: swiglu
  position_embedding_type: alibi
  attn_pdrop: 0.0
  embd_pdrop: 0.0
  resid_pdrop: 0.0
  initializer_range: 0.073
  mup_embeddings_scale: 14.6
  mup_output_alpha: 2.22
  mup_width_scale: 0.1
  mup_scale_qk_dot_by_d: true
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    n_positions: 64
    n_embd: 32
    n_layer: 2
    n_head: 4
    n_inner: 48
