"""Mountain Car with the policy whose labels the 2010 study measures."""

import distrcpi


class ThrustAlongVelocity(distrcpi.simulators.MountainCar):
    def baseline(self, state):
        return self.actions - 1 if state[1] > 0 else 0
