"""The methods text, ready for a paper. It describes only what this analysis did."""
