"""PyTorch's tensors as operands: their classes, their layouts and their memory."""
