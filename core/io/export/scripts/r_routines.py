"""R source for routines that base R lacks, so that a script needs no package."""

HC1 = """\
# HC1 errors, as sandwich::vcovHC(fit, type = "HC1") gives them.
scores <- qr.Q(fit$qr) * weighted.residuals(fit)
meat <- crossprod(scores) * nobs(fit) / fit$df.residual"""

CLUSTER = """\
# Clustered errors, as sandwich::vcovCL(fit, cluster, type = "HC1") gives them.
scores <- rowsum(qr.Q(fit$qr) * weighted.residuals(fit), {clusters})
cluster_count <- nrow(scores)
meat <- crossprod(scores) * cluster_count / (cluster_count - 1) * (nobs(fit) - 1) / fit$df.residual"""

HC3 = """\
# HC3 errors, as sandwich::vcovHC(fit, type = "HC3") gives them.
scores <- qr.Q(fit$qr) * weighted.residuals(fit) / (1 - hatvalues(fit))
meat <- crossprod(scores)"""

NEWEY_WEST = """\
# Newey-West errors, as sandwich::NeweyWest(fit, lag, prewhite = FALSE) gives them.
lag <- {lag}
scores <- qr.Q(fit$qr) * weighted.residuals(fit)
meat <- crossprod(scores)
for (k in seq_len(lag)) {{
  lagged <- crossprod(head(scores, -k), tail(scores, -k))
  meat <- meat + (1 - k / (lag + 1)) * (lagged + t(lagged))
}}"""

COEFFICIENT_TABLE = """\
t <- estimates / errors
reach <- qt(0.975, df) * errors
print(cbind(
  estimate = estimates, std.error = errors, t = t, p = 2 * pt(-abs(t), df),
  low = estimates - reach, high = estimates + reach
))"""

SCALE_FIT = """\
evaluate <- function(gamma) {{
  sigma <- exp(drop(Z %*% gamma) + offset){weight_divisor}
  u <- {standardized_residuals}
  list(sigma = sigma, u = u, nll = sum(log(sigma) - dnorm(u, log = TRUE)))
}}
scale_parts <- qr(Z, tol = 0)
current <- evaluate(gamma)
for (iteration in 1:1000) {{
  step <- qr.coef(scale_parts, (current$u^2 - 1) / 2)
  while (max(abs(Z %*% step)) > 1e-10 && !isTRUE(evaluate(gamma + step)$nll < current$nll)) step <- step / 2
  if (max(abs(Z %*% step)) <= 1e-10) break
  gamma <- gamma + step
  current <- evaluate(gamma)
}}
cat("Log-likelihood:", format(-current$nll, digits = 10), "\\n")
w <- 1 / current$sigma^2
cat("log(sigma):\\n")
estimates <- setNames(gamma, colnames(Z))"""
