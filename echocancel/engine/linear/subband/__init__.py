"""The default linear filter. Start with filter.py, which joins the other modules."""
