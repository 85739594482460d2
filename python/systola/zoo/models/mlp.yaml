format: 1
description: A multilayer perceptron for MNIST
task: image-classification
architecture: mlp
batch: 64
learning-rate: 1e-3
config:
  image_size: 28
  hidden_sizes: [512, 256]
  num_labels: 10
tiny:
  batch: 4
  config:
    hidden_sizes: [16]
