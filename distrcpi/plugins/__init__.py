"""From a name such as `ucb-e:hardness=400` or `model.py:Queue` to the object that it stands for."""
