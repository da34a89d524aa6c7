"""The mistakes that people and compilers make, and the large faults that hardware has.

A fault is an `Operation` on a `Group` of gates, and its prior is that of so short a description.
The one catalogue serves the search on counts, and repair.
"""
