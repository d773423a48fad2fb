"""The parts of history_test.py."""
