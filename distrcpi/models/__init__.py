"""A decision problem made ready for use, whether it came from a simulator, a table or an environment."""
