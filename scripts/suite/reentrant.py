"""The re-entrant line of Dai and Gluzman (2022), in which each station's choice is one part of the action."""

from dataclasses import dataclass

import numpy as np

import distrcpi

ARRIVAL_RATE = 9 / 140  # of each of the classes 0 and 2
SERVICE_RATES = 1 / np.array([[8.0, 2.0, 4.0], [6.0, 7.0, 1.0]])  # of the three classes, at every other station


@dataclass(frozen=True)
class ReentrantLine(distrcpi.Simulator):
    """Station s serves the classes 3s, 3s + 1 and 3s + 2, and a served job goes on to the next station.

    After the last station, the first of its classes comes back as class 1, and the others leave. A step is one tick of
    a clock that is as fast as all events together can be, so at some ticks nothing happens.
    """

    stations: int = 2

    average_reward = True
    unit = "cost"

    @property
    def n_actions(self):
        return (3,) * self.stations

    def reset(self, rng):
        return np.zeros(3 * self.stations, np.int64)

    def allowed(self, jobs, action, station):
        """A class that has jobs. A station with none chooses 0."""
        first = 3 * station
        if jobs[first] + jobs[first + 1] + jobs[first + 2] == 0:
            return action[station] == 0
        return jobs[first + action[station]] > 0

    def step(self, jobs, action, rng):
        cost = jobs.sum()
        event = rng.uniform(0, 2 * ARRIVAL_RATE + 0.5 * self.stations + 0.5 * (self.stations // 2))
        if event < 2 * ARRIVAL_RATE:
            jobs[0 if event < ARRIVAL_RATE else 2] += 1
            return -cost, False
        start = 2 * ARRIVAL_RATE
        for station in range(self.stations):
            served = 3 * station + action[station]
            if start <= event < start + SERVICE_RATES[station % 2, action[station]] and jobs[served] > 0:
                self.move_on(jobs, served)
            start += 1.0 if station % 2 else 0.5
        return -cost, False

    def move_on(self, jobs, served):
        jobs[served] -= 1
        if served + 3 < len(jobs):
            jobs[served + 3] += 1
        elif served == len(jobs) - 3:
            jobs[1] += 1

    def baseline(self, jobs):
        """The highest class first."""
        action = np.zeros(self.stations, np.int64)
        for station in range(self.stations):
            for place in range(3):
                if jobs[3 * station + place] > 0:
                    action[station] = place
        return action
