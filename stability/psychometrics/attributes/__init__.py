"""What the attributes of a facet's levels explain."""
