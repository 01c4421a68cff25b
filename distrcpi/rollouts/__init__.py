"""What workers do: turn requests for rollouts and episodes into returns."""
