"""Start a command of ours at login. Each system has a module with `on(arguments)` and `off()`."""
