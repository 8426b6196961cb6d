"""Vector machine code through LLVM, with no C compiler. It knows nothing of models."""
