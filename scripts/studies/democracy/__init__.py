"""The checks of `democracy` that require refits, and so are not part of a build."""
