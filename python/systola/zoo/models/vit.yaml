# The sizes of google/vit-base-patch16-224.
format: 1
description: ViT-B/16
task: image-classification
architecture: vit
batch: 8
config:
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  image_size: 224
  patch_size: 16
  num_labels: 1000
tiny:
  batch: 2
  config:
    hidden_size: 32
    intermediate_size: 48
    num_hidden_layers: 2
    num_attention_heads: 4
    image_size: 16
    patch_size: 4
    num_labels: 10
