"""Invented people, for examples and tests."""
