"""The kinds of response beyond a plain choice: choices with their times, and ratings."""
