"""What drives the library: the command line, file readers and the built-in workloads."""
