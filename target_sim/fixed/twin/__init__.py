"""The host twin: users' C as it is, with probes added to its unoptimised LLVM IR."""
