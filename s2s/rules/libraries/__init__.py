"""Rules for optional libraries. Each file is imported only after the library it is named for."""
