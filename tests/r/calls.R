# Run by test_from_r.py, after the guide's first lines, in a folder with the manual's files.

refused <- function(call, words) {
  message <- tryCatch({ call; "It was not refused." }, bayes_dl_input_error = conditionMessage)
  if (!grepl(words, message, fixed = TRUE)) stop(message)
}
# These fits are too small to be trusted, and say so.
small <- function(call) suppressWarnings(call, classes = "bayes_dl_warning")

study <- subset(read.csv("study.csv"), participant %in% sprintf("sim%03d", 13:18) & trial <= 40)
igt <- subset(study, task == "igt")

# Every kind of NA arrives as an empty cell, also from a tibble.
odd <- tibble::as_tibble(igt)
odd$deck <- match(odd$deck, LETTERS)
odd$deck[2] <- NA
odd$age[odd$participant == "sim013"] <- NA
odd$smoker <- ifelse(odd$participant == "sim014", NA, odd$group == "patient")
odd$seen <- as.Date(ifelse(odd$participant == "sim015", NA, "2020-01-02"))
odd$site <- factor(ifelse(odd$participant == "sim016", NA, "north"))
stopifnot(is.integer(odd$deck), is.integer(odd$age))
trials <- small(bdl$read(odd))
people <- trials$covariates
stopifnot(
  identical(which(is.na(trials$to_frame()$deck)), 2L),
  identical(people$participant, sprintf("sim%03d", 13:18)),
  identical(which(is.na(people$age)), 1L),
  identical(people$smoker, c("FALSE", NA, "FALSE", "TRUE", "TRUE", "TRUE")),
  identical(which(is.na(people$seen)), 3L),
  identical(which(is.na(people$site)), 4L)
)

# Names of vectors are kept, and one element stands for a list of one.
both <- bdl$read(c(first = "igt.csv", second = "sgt.csv"))
stopifnot(identical(both$tasks, c("first", "second")), identical(both$warnings, character()))
refused(bdl$read(c(first = "igt.csv", "sgt.csv")), "a name of its own")
by_position <- bdl$read(igt, columns = c(deck = which(names(igt) == "deck")), missing = NA, decks = 4)
stopifnot(identical(by_position$to_frame()$deck, igt$deck))
stopifnot(identical(both$select(task = "first", participant = "sim001")$participants, "sim001"))

# Warnings and errors are R's.
warned <- tryCatch(bdl$read(subset(igt, trial <= 5)), bayes_dl_warning = conditionMessage)
stopifnot(grepl("Very short runs", warned))
issue <- small(bdl$read(subset(igt, trial <= 5)))$issues
stopifnot(any(vapply(issue, function(each) each$code == "short_runs" && each$severity == "warning", TRUE)))
refused(bdl$fit(trials, "wsls", seed = 2.5), "whole number")
stopifnot(grepl("number of options", tryCatch(bdl$Paradigm$choice("x"), error = conditionMessage)))
damaged <- read.csv("igt.csv")
damaged$gain[105] <- "much"
refused(bdl$read(damaged[101:200, ]), "row 105")

# Fits, on two processes, with factors and formulas.
study$group <- factor(study$group, levels = c("patient", "nobody", "control"))
study$dose <- factor(ifelse(study$participant %in% c("sim013", "sim016", "sim017"), 10, 2))
trials <- bdl$read(study)
source <- trials$select(task = "igt")
fits <- small(bdl$fit_models(source, c("wsls", "ev"), method = "individual", seed = 1, jobs = 2))
stopifnot(length(fits) == 2, inherits(fits$wsls, "bayes_dl"))
fit <- small(bdl$fit(
  source, "wsls",
  formula = list(stay ~ factor(group), shift ~ dose), priors = list(stay = list(mu = c(0, 2))),
  draws = 100, tune = 100, seed = 1, jobs = 1
))
contrasts <- subset(fit$effects, kind == "contrast")
stopifnot(
  identical(contrasts$parameter, c("stay", "shift")),
  identical(contrasts$term, c("group[control - patient]", "dose[10 - 2]")),
  any(grepl("hierarchical fit of 6 participants", capture.output(fit)))
)
stopifnot(reticulate::is_py_object(fit$tree))
fit$save("fit.nc")
stopifnot(identical(bdl$load("fit.nc")$population, fit$population))

# Every table is a plain data frame, in which an empty cell is NA.
task <- bdl$get_task("igt", n_trials = 30)
population <- list(stay = c(0.5, 0.6), shift = c(0, 0.6))
comparison <- bdl$compare(fits)
prediction <- fit$predict(runs = 20, block = 10, by = "group")
mixture <- small(bdl$fit_mixture(source, c("wsls", "guess"), draws = 100, seed = 1, jobs = 1))
power <- bdl$power("wsls", population = population, effect = c(stay = 0.3), n = 20, task = task, seed = 1)
tables <- small(list(
  fit$parameters, fit$participants, fit$regressors(), fit$to_frame(draws = 8), mixture$membership,
  comparison$table, comparison$selection, prediction$groups, power$table,
  bdl$behaviour(source, by = "group", good = "C", block = 10)$tests,
  bdl$generalize(fits$wsls, trials$select(task = "sgt"), runs = 4, g2_joint = FALSE)$summary,
  bdl$recover("wsls", task, method = "mle", n_participants = 4, population = population, seed = 1)$table,
  bdl$design("wsls", population = population, tasks = task, measure = "stay", simulated = 100)$table,
  fit$assess(source$select(participant = "sim013"), covariates = c(group = "patient"))$table
))
for (table in tables) {
  stopifnot(
    identical(class(table), "data.frame"), nrow(table) > 0,
    all(vapply(table, function(column) is.atomic(column) && !any(is.nan(column)), TRUE))
  )
}
stopifnot(anyNA(comparison$table$mcse), identical(dim(fits$wsls$population)[1], 0L))

# Data frames and vectors as parameters and conditions.
given <- data.frame(stay = c(0.999, 0.001), shift = c(0.001, 0.999))
played <- bdl$simulate("wsls", task, parameters = given, conditions = list(mood = c("a", "b")), seed = 1)
stopifnot(identical(played$covariates$true_stay, given$stay), played$trial_columns$mood[2] == "b")
loglik <- bdl$get_model("wsls")$loglik(played, c(stay = 0.25, shift = 0.75))
stopifnot(isTRUE(all.equal(loglik, c("1" = 29 * log(0.25), "2" = 29 * log(0.25)))))

tracker <- small(fit$track(covariates = list(group = "patient", dose = 2), seed = 1))
tracker$observe(deck = "B", gain = 1, loss = 0)
stopifnot(identical(names(tracker$predict()), LETTERS[1:4]))

# Draws of any kind of fit, and figures.
stopifnot(
  "stay[sim013]" %in% posterior::variables(posterior::as_draws_array(fits$wsls)),
  posterior::ndraws(small(posterior::as_draws_df(fit, draws = 40))) == 40,
  posterior::nchains(small(posterior::as_draws_df(mixture))) == 4
)
refused(posterior::as_draws_df(comparison), "Only a fit has draws")
plot(comparison, criterion = "aic")

# Other Python objects keep reticulate's ways.
stopifnot(!inherits(reticulate::import("fractions")$Fraction(1L, 2L), "bayes_dl"))
cat("All checks were made.\n")
