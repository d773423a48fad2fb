"""The parts of sweep_test.py."""
