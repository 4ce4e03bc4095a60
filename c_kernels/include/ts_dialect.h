/* TI's C dialect, included before every user's C file on every board. */
