"""Drone control by body pose on the Odroid-XU4 (Yang Zhe and Yi Guoxing)."""
