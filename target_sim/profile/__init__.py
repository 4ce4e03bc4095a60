"""From counters by address to costs by source line, function and loop, for every board."""
