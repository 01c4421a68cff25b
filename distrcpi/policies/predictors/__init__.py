"""Fitted functions from features to outputs, each with its compiled kernel."""
