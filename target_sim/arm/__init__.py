"""The Odroid-XU4: ARMv7 builds, execution and timing."""
