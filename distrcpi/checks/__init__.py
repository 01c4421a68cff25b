"""Look for faults in a simulator that would otherwise give a wrong answer in silence."""
