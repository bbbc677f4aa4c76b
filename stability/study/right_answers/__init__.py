"""Each idea's right answer, and replies graded against it."""
