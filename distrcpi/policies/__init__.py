"""Policies, which choose actions for all lanes at once, and the predictors that fitted ones rest on."""
