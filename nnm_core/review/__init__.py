"""A person in the loop: the most doubtful ratings go out, and decisions on them come back."""
