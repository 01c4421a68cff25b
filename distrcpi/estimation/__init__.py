"""Q estimates: a set of states, the actions to try in each, and an allocator to spend the rollouts on them."""
