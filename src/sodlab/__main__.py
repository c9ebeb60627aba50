"""`python -m sodlab`."""

from sodlab.cli.app import main

main()
