"""The sections on questionnaires and games: scores, reliability, attributes and people."""
