"""Networks that go on learning from round to round, by compiled gradient descent: the default policy and critic."""
