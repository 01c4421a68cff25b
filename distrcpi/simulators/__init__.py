"""The built-in simulators, and loading a simulator by name."""

from distrcpi.simulators.inverted_pendulum import InvertedPendulum
from distrcpi.simulators.lost_sales import LostSales
from distrcpi.simulators.mountain_car import MountainCar
from distrcpi.simulators.tetris import Tetris

__all__ = ["InvertedPendulum", "LostSales", "MountainCar", "Tetris"]
