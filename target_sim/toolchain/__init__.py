"""What every board shares on the way from sources to an image: Clang, the C library, ELF, the cache."""
