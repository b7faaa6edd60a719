# Usage: Rscript quantreg.R DIRECTORY METHOD TUNING ROWS COLUMNS RESAMPLES
# Fit 19 quantiles to each resample in DIRECTORY/data. Write the CPU time per fit, the coefficients and, for pwxy, the
# random weights to DIRECTORY/fits. Preparing the resamples and the full-sample fit is not timed.
arguments <- commandArgs(TRUE)
method <- arguments[2]
tuning <- as.numeric(arguments[3])
sizes <- as.integer(arguments[4:6])
suppressMessages(library(if (method == "conquer") "conquer" else "quantreg", character.only = TRUE))
taus <- 1:19 / 20
n <- sizes[1]
p <- sizes[2]
resample_count <- sizes[3]

data <- file(file.path(arguments[1], "data"), "rb")
read_matrix <- function(rows, columns) matrix(readBin(data, "double", rows * columns), rows)
y <- drop(read_matrix(n, 1))
x <- read_matrix(n, p)
row_indices <- read_matrix(n, resample_count) + 1
full_sample_fit <- read_matrix(p, length(taus))
close(data)

# Distinct rows times their multiplicities are the form that a general solver fits fastest.
resamples <- lapply(seq_len(resample_count), function(b) {
  counts <- tabulate(row_indices[, b], n)
  list(x = (x * counts)[counts > 0, , drop = FALSE], y = (y * counts)[counts > 0])
})

# conquer's default bandwidth assumes errors of unit scale, and its gradient descent needs uncorrelated regressors.
residual_scale <- mad(y - x %*% full_sample_fit[, 10])
whitening <- solve(chol(cov(x[, -1, drop = FALSE])))
whitened_x <- x[, -1, drop = FALSE] %*% whitening

# Each returns coefficients (column, quantile, resample).
map_resamples <- function(fit) sapply(resamples, fit)
map_quantiles <- function(fit) aperm(sapply(seq_along(taus), fit, simplify = "array"), c(2, 3, 1))
fit_all <- switch(method,
  pfnb = function() map_resamples(function(d) {
    rq.fit.pfnb(d$x, d$y, taus, m0 = round(tuning * nrow(d$x)^(2 / 3) * sqrt(p)))$coefficients
  }),
  br = function() map_resamples(function(d) sapply(taus, function(tau) rq.fit.br(d$x, d$y, tau)$coefficients)),
  pxy = function() map_quantiles(function(q) {
    boot.rq.pxy(x, y, row_indices, taus[q], full_sample_fit[, q], Mm.factor = tuning)
  }),
  pwxy = function() map_quantiles(function(q) {
    set.seed(q)
    boot.rq.pwxy(x, y, taus[q], full_sample_fit[, q], R = resample_count, m0 = round(tuning * sqrt(n * p)))$B
  }),
  # The uniform kernel is the fastest. The time is that of conquer's own warm-started multiplier bootstrap.
  conquer = function() {
    for (tau in taus) conquer(whitened_x, y / residual_scale, tau, "uniform", ci = "bootstrap", B = resample_count)
  }
)

# Return the exponential weights of pwxy's first replication, which it draws in order of the scaled residuals.
get_pwxy_weights <- function(q) {
  row_norms <- sqrt(((x %*% solve(chol(crossprod(x))))^2) %*% rep(1, p))
  set.seed(q)
  replace(numeric(n), order((y - x %*% full_sample_fit[, q]) / row_norms), rexp(n))
}

get_cpu_seconds <- function() sum(proc.time()[1:2])
times <- c()
while (sum(times) < 0.5 && length(times) < 3) {
  start <- get_cpu_seconds()
  run_count <- 0
  while (run_count == 0 || get_cpu_seconds() - start < 0.1) {
    set.seed(1)  # pfnb draws a random subsample, which decides its accuracy and whether it terminates.
    fits <- suppressWarnings(fit_all())
    run_count <- run_count + 1
  }
  times <- c(times, (get_cpu_seconds() - start) / run_count)
}
if (method == "conquer") {  # It does not return its draws, so accuracy is measured on the first resample.
  rows <- row_indices[, 1]
  fit_quantile <- function(tau) conquer(whitened_x[rows, ], y[rows] / residual_scale, tau, "uniform")$coeff
  fits <- residual_scale * sapply(taus, fit_quantile)
  fits[-1, ] <- whitening %*% fits[-1, ]
} else if (method == "pwxy") {
  fits <- c(fits[, , 1], sapply(seq_along(taus), get_pwxy_weights))
}
writeBin(c(min(times) / length(taus) / resample_count, fits), file.path(arguments[1], "fits"))
