"""Turns a small subset of Python into machine code. Nothing here knows of the C62x.

The chip's model is written once in that subset. It is compiled whole for the interpreter, and in pieces,
with the decoded instructions as constants, for hot code.
"""
