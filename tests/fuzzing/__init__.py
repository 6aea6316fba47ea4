"""Random programs. `python tests/fuzzing/run.py --help` describes the long run."""
