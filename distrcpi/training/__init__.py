"""The training loop, the parts that it is assembled from, and the presets that assemble them."""
