"""How much is left to predict: fits beside a small recurrent network, on people whom neither has seen."""
