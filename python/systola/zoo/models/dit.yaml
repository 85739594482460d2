# The sizes of facebook/DiT-XL-2-256.
format: 1
description: DiT-XL/2, on the latents of 256 x 256 images
task: diffusion
architecture: dit
batch: 2
learning-rate: 1e-4
config:
  num_layers: 28
  num_attention_heads: 16
  attention_head_dim: 72
  in_channels: 4
  out_channels: 8
  sample_size: 32
  patch_size: 2
  num_embeds_ada_norm: 1000
tiny:
  batch: 2
  config:
    num_layers: 2
    num_attention_heads: 2
    attention_head_dim: 8
    sample_size: 8
    num_embeds_ada_norm: 10
