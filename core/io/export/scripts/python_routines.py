"""Python source for routines that statsmodels lacks."""

SCALE_FIT = """\
def evaluate(gamma):
    sigma = np.exp(Z.to_numpy() @ gamma + offset){weight_divisor}
    u = {standardized_residuals}
    return sigma, u, (np.log(sigma) + (u**2 + np.log(2 * np.pi)) / 2).sum()


Qz, Rz = np.linalg.qr(Z)
sigma, u, nll = evaluate(gamma)
for _ in range(1000):
    step = np.linalg.solve(Rz, Qz.T @ (u**2 - 1) / 2)
    while np.abs(Z @ step).max() > 1e-10 and not evaluate(gamma + step)[2] < nll:
        step /= 2
    if np.abs(Z @ step).max() <= 1e-10:
        break
    gamma += step
    sigma, u, nll = evaluate(gamma)
print("Log-likelihood:", -nll)
w = 1 / sigma**2"""

SCALE_TABLE = """\
scale_errors = np.sqrt(np.diag(np.linalg.solve(Rz, np.linalg.solve(Rz, {covariance}).T)))
print("log(sigma):")
print(pd.DataFrame({{"estimate": gamma, "std.error": scale_errors}}, Z.columns).to_string())"""
