"""The five published vision systems, one package each."""
