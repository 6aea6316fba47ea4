"""numexpr."""
