"""The canceller as one compiled call. `pipeline` joins the stages, and docs/design.md draws them."""
