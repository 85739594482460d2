format: 1
description: LeNet-5 for MNIST, with ReLU and max pools
task: image-classification
architecture: lenet
batch: 64
learning-rate: 1e-3
config:
  image_size: 28
  feature_maps: [6, 16]
  hidden_sizes: [120, 84]
  num_labels: 10
tiny:
  batch: 4
  config:
    feature_maps: [2, 4]
    hidden_sizes: [16]
