// ts_par7 (Daw et al. 2011) under the priors that priors="hbayesdm" sets, with constants kept.
data {
  int<lower=1> people;
  int<lower=1> longest;
  array[people] int<lower=1, upper=longest> length;
  array[people, longest] int choice1;  // each is 0 or 1
  array[people, longest] int state;
  array[people, longest] int choice2;
  array[people, longest] real reward;
}
parameters {
  vector[7] mu;  // a1, beta1, a2, beta2, pi, w, lambda
  vector<lower=0>[7] sigma;
  matrix[7, people] z;
}
transformed parameters {
  matrix[7, people] theta;
  for (i in 1:people) {
    vector[7] eta = mu + sigma .* z[:, i];
    theta[{1, 3, 5, 6, 7}, i] = [1, 1, 5, 1, 1]' .* Phi_approx(eta[{1, 3, 5, 6, 7}]);
    theta[{2, 4}, i] = exp(eta[{2, 4}]);
  }
}
model {
  target += std_normal_lpdf(mu) + normal_lpdf(sigma | 0, 0.2) + 7 * log(2) + std_normal_lpdf(to_vector(z));
  for (i in 1:people) {
    real a1 = theta[1, i];
    real a2 = theta[3, i];
    real w = theta[6, i];
    real passed_back = theta[7, i] * a1 * (1 - a2);
    vector[2] cached = rep_vector(0, 2);
    matrix[2, 2] q = rep_matrix(0, 2, 2);
    int last = 0;
    for (t in 1:length[i]) {
      int c = choice1[i, t] + 1;
      int s = state[i, t] + 1;
      int e = choice2[i, t] + 1;
      real planned = 0.4 * (fmax(q[2, 1], q[2, 2]) - fmax(q[1, 1], q[1, 2]));
      real error = reward[i, t] - q[s, e];
      choice1[i, t] ~ bernoulli_logit(theta[2, i] * (w * planned + (1 - w) * (cached[2] - cached[1]))
                                      + theta[5, i] * last);
      choice2[i, t] ~ bernoulli_logit(theta[4, i] * (q[s, 2] - q[s, 1]));
      cached[c] += a1 * (q[s, e] - cached[c]) + passed_back * error;
      q[s, e] += a2 * error;
      last = 2 * choice1[i, t] - 1;
    }
  }
}
