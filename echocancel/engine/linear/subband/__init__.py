"""The default filter. `filter` joins its parts."""
