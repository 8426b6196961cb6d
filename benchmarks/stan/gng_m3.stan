// gng_m3 (Guitart-Masip et al. 2012) under the priors that priors="hbayesdm" sets, with constants kept.
data {
  int<lower=1> people;
  int<lower=1> longest;
  array[people] int<lower=1, upper=longest> length;
  array[people, longest] int cue;  // from 0
  array[people, longest] int press;
  array[people, longest] real outcome;
}
parameters {
  vector[5] mu;  // xi, ep, b, pi, rho
  vector<lower=0>[5] sigma;
  matrix[5, people] z;
}
transformed parameters {
  matrix[5, people] theta;
  for (i in 1:people) {
    vector[5] eta = mu + sigma .* z[:, i];
    theta[:, i] = [Phi_approx(eta[1]), Phi_approx(eta[2]), eta[3], eta[4], exp(eta[5])]';
  }
}
model {
  target += normal_lpdf(mu | 0, [1, 1, 10, 10, 1]') + std_normal_lpdf(to_vector(z));
  target += normal_lpdf(sigma[{1, 2, 5}] | 0, 0.2) + cauchy_lpdf(sigma[3:4] | 0, 1) + 5 * log(2);
  for (i in 1:people) {
    real lapse = theta[1, i];
    real rate = theta[2, i];
    matrix[4, 2] q = rep_matrix(0, 4, 2);
    vector[4] value = rep_vector(0, 4);
    for (t in 1:length[i]) {
      int c = cue[i, t] + 1;
      int action = press[i, t] + 1;
      real utility = theta[5, i] * outcome[i, t];
      real go = inv_logit(q[c, 2] - q[c, 1] + theta[3, i] + theta[4, i] * value[c]);
      press[i, t] ~ bernoulli((1 - lapse) * go + lapse / 2);
      q[c, action] += rate * (utility - q[c, action]);
      value[c] += rate * (utility - value[c]);
    }
  }
}
