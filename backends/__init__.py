"""The backends that ship with constraintcube, found through their entry points."""
