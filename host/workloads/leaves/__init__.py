"""Colour segmentation by a sparse least-squares SVM, after Liu and Liu."""
