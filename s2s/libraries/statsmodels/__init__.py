"""Rules for statsmodels."""
