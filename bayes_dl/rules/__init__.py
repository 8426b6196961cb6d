"""What a model says about one deck on one trial: the rules, their parameters, and the cards that join them."""
