"""The stages in order, as the command line and the API share them."""
