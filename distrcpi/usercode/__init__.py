"""Which code is the user's, what it reaches, and whether any of that has been edited."""
