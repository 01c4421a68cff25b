"""The steps of an iteration. Each part owns its parameters, and knows nothing of the preset that chose them."""
