"""Our own run of MOSAIC's instruments: its study files, its answers and its figures."""
