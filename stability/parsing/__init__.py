"""From a reply's text, or the probabilities of its tokens, to an option."""
