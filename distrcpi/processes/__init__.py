"""What the operating system is asked: how many CPUs there are, and to end a process that is stuck."""
