"""The TOML file that describes a fresh run."""
