# Usage: Rscript glmnet.R JOB_DIRECTORY SKIP_COUNT
# Time cv.glmnet on a job that paths.py wrote. peer_protocol.py describes the files and the output.
suppressMessages(library(glmnet))
job_directory <- commandArgs(trailingOnly = TRUE)[1]
skip_count <- as.integer(commandArgs(trailingOnly = TRUE)[2])

print_line <- function(...) {
  cat(..., "\n", sep = "")
  flush(stdout())
}

read_doubles <- function(file_name) {
  path <- file.path(job_directory, file_name)
  readBin(path, "double", file.size(path) / 8)
}

target <- read_doubles("target")
inputs <- matrix(read_doubles("inputs"), nrow = length(target), byrow = TRUE)
level_indices <- matrix(read_doubles("level_indices"), nrow = length(target), byrow = TRUE)
has_categories <- length(level_indices) > 0
input_count <- ncol(inputs)
input_scales <- rep(1, input_count)
if (has_categories) { # glmnet would standardise the indicators too, so the terms are scaled here
  input_scales <- apply(inputs, 2, sd)
  indicators <- sparseMatrix(c(row(level_indices)), c(level_indices) + 1, x = 2)
  inputs <- cbind(Matrix(scale(inputs), sparse = TRUE), indicators)
}
fold_ids <- read_doubles("fold_indices") + 1
job <- as.list(setNames(
  read_doubles("options"),
  c("is_logistic", "l1_ratio", "best_lambda_index", "budget_seconds", "include_serial")
))
family <- if (!job$is_logistic) "gaussian" else if (max(target) > 1) "multinomial" else "binomial"
target_scale <- if (job$is_logistic) 1 else sqrt(mean((target - mean(target))^2))
lambdas <- read_doubles("lambdas") * target_scale / length(target)

has_parallel_backend <- requireNamespace("doParallel", quietly = TRUE)
if (has_parallel_backend) doParallel::registerDoParallel(cores = parallel::detectCores())
parallel_modes <- unique(c(has_parallel_backend, has_parallel_backend && !job$include_serial))
solver_options <- if (job$is_logistic) {
  list(list(type.logistic = "Newton"), list(type.logistic = "modified.Newton"))
} else if (has_categories) {
  list(list(type.gaussian = "naive"), list(type.gaussian = "covariance"))
} else {
  list(list(type.gaussian = if (ncol(inputs) < nrow(inputs)) "covariance" else "naive"))
}

fit_path <- function(solver_option, is_parallel) {
  do.call(cv.glmnet, c(solver_option, list(
    quote(inputs), quote(target), family = family, standardize = !has_categories,
    alpha = job$l1_ratio, lambda = lambdas, foldid = fold_ids, parallel = is_parallel
  )))
}

for (solver_option in solver_options) for (is_parallel in parallel_modes) {
  skip_count <- skip_count - 1
  if (skip_count >= 0) next
  print_line(solver_option[[1]], if (is_parallel) ", parallel")
  durations <- c()
  while (sum(durations) < job$budget_seconds * if (length(durations) < 2) 10 else 1) {
    start_time <- Sys.time()
    fit <- fit_path(solver_option, is_parallel)
    durations <- c(durations, as.numeric(Sys.time() - start_time, units = "secs"))
    print_line("heartbeat")
  }
  cv_errors <- fit$cvm / if (job$is_logistic) 2 else 1  # the deviance is twice the log loss
  betas <- if (family == "multinomial") fit$glmnet.fit$beta else list(fit$glmnet.fit$beta)
  coefficients <- sapply(betas, function(beta) {
    beta[seq_len(input_count), job$best_lambda_index + 1] / input_scales
  })
  print_line(sprintf(
    '{"seconds": %g, "cv_errors": [%s], "coefficients": [%s]}',
    min(durations), toString(cv_errors), toString(coefficients)
  ))
}
