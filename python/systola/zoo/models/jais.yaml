# The sizes of inceptionai/jais-13b.
format: 1
description: JAIS 13B
task: causal-lm
architecture: jais
batch: 1
sequence: 2048
config:
  vocab_size: 84992
  n_positions: 2048
  n_embd: 5120
  n_layer: 40
  n_head: 40
  n_inner: 13653
  activation_function: swiglu
  position_embedding_type: alibi
  attn_pdrop: 0.0
  embd_pdrop: 0.0
  resid_pdrop: 0.0
  initializer_range: 0.073
  mup_embeddings_scale: 14.6
  mup_output_alpha: 2.22
  mup_width_scale: 0.05
  mup_scale_qk_dot_by_d: true
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    n_positions: 64
    n_embd: 40
    n_layer: 2
    n_head: 5
    n_inner: 48
