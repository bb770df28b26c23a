"""Result matching, cell scores, metrics and gates."""
