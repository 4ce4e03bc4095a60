"""Fingertips from a hand mask, after Liu and Gong: two objectives and a distribution estimate."""
