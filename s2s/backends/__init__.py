"""From SSA to Python source."""
