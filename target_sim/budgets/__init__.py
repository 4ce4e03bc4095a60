"""Budgets on time, memory, energy and accuracy: in files, in tests, and against a baseline."""
