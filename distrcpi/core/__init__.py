"""The contracts that everything else builds on: the simulator, its objective, keyed randomness and errors."""
