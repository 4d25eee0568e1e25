"""The functions that train. Each checks what it can before it starts TensorFlow."""
