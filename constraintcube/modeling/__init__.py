"""The modelling language: expressions and constraints, and their compilation to a problem."""
