"""Calls derived from each sample of a rule, and a judge that compares them with the plain call."""
