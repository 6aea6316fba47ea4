"""First and second derivatives against mpmath, over the whole range of each function."""
