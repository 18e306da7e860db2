"""The command line: collect settings, call the API, print the result."""
