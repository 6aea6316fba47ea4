"""What the transforms and the optimiser need to know: aliases, activity and exact zeros."""
