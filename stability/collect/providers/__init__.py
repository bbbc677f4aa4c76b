"""The services and libraries through which models are asked."""
