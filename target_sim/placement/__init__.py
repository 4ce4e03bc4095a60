"""Finds where on a DSP each buffer should lie."""
