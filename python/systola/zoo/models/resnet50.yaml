# The sizes of microsoft/resnet-50.
format: 1
description: ResNet-50 v1.5
task: image-classification
architecture: resnet
batch: 8
learning-rate: 1e-3
config:
  embedding_size: 64
  hidden_sizes: [256, 512, 1024, 2048]
  depths: [3, 4, 6, 3]
  num_labels: 1000
tiny:
  batch: 2
  config:
    embedding_size: 4
    hidden_sizes: [8, 16]
    depths: [1, 2]
    num_labels: 10
