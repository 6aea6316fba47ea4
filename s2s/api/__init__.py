"""The public names. Pickles refer to them by these modules, so they stay where they are."""
