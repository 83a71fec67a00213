"""The time-aware modes: windows, their replay, and the state that it carries."""
