"""Judge the ties that a call has met, by running it again at nearby points."""
