"""The `sodlab` command, a file per subcommand.

These files import their work inside the function, so that `--help` answers at once.
"""
