"""What a model says about one deck on one trial: rules, parameters, and the cards that join them."""
