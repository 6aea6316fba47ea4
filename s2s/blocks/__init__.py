"""TensorFlow's `ForwardAccumulator` and `GradientTape` blocks, inside a decorated function."""
