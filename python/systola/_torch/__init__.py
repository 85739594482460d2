"""PyTorch modules. PyTorch traces them and their gradients, and torchax lowers the ops to JAX."""
