"""A mixture of models (Piray et al. 2019): person i follows model m with probability share_m.

    p(data | shares, phi) = prod_i sum_m share_m p(data_i | phi_m),    shares ~ Dirichlet(1)

Each model has its own population phi_m. `guess`, if it is there, comes last and has none.
"""

GUESS = "guess"
MIXTURE = "mixture"
