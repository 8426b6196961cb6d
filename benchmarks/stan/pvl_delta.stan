// PU-DEL-TIC under the priors that priors="hbayesdm" sets, written the plain way. Constants are kept, so
// that the log density can be set against the package's.
data {
  int<lower=1> people;
  int<lower=2> longest;
  array[people] int<lower=2, upper=longest> length;
  array[people, longest] int choice;  // from 0
  array[people, longest] real net;
}
transformed data {
  vector[4] top = [2, 10, 1, 5]';  // alpha, lambda, A, c
}
parameters {
  vector[4] mu;
  vector<lower=0>[4] sigma;
  matrix[4, people] z;
}
transformed parameters {
  matrix[4, people] theta;
  for (i in 1:people) {
    theta[:, i] = top .* Phi_approx(mu + sigma .* z[:, i]);
  }
}
model {
  target += std_normal_lpdf(mu) + normal_lpdf(sigma | 0, 0.2) + 4 * log(2) + std_normal_lpdf(to_vector(z));
  for (i in 1:people) {
    vector[4] expectancy = rep_vector(0, 4);
    real sensitivity = 3 ^ theta[4, i] - 1;
    for (t in 1:length[i] - 1) {
      real x = net[i, t];
      real utility = x == 0 ? 0 : (x > 0 ? x ^ theta[1, i] : -theta[2, i] * (-x) ^ theta[1, i]);
      int deck = choice[i, t] + 1;
      expectancy[deck] += theta[3, i] * (utility - expectancy[deck]);
      choice[i, t + 1] + 1 ~ categorical_logit(sensitivity * expectancy);
    }
  }
}
