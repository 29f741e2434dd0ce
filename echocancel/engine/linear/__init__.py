"""The linear echo canceller: what the pipeline asks of a filter, two that answer, and the monitor that judges them."""
