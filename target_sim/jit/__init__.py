"""Turns a small subset of Python into machine code. Nothing here knows of any board.

The XU4's timing model and the C62x's model are written in that subset. The latter is compiled whole for the
interpreter, and in pieces, with the decoded instructions as constants, for hot code. So are the C62x
pipeliner's annealers.
"""
