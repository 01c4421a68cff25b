"""From Q estimates to a policy: evidence becomes labelled examples, and a learner fits them."""
