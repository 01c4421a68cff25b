"""The driver's side: estimating, evaluating and the training loop."""
