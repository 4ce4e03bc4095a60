"""Getting arguments into target memory and back: values, buffers and where they lie."""
