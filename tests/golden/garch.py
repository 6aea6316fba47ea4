@with_python_floats()
def garch_value_and_grad(params, returns):
    params_entries = floats.view(params)
    returns_entries = floats.view(returns)
    tape = []
    tape_2 = []
    # workloads.py:229  mu, omega, alpha, beta = params
    mu, omega, alpha, beta = params_entries
    # workloads.py:230  n = len(returns)
    n = len(returns)
    # workloads.py:231  variance = np.empty(n)
    variance = np.empty(n)
    variance_entries = floats.view(variance)
    # workloads.py:232  variance[0] = omega / (1.0 - alpha - beta)
    v1 = 1.0 - alpha - beta
    v2 = omega / v1
    variance[0] = v2
    # workloads.py:233  for t in range(1, n):
    for t in range(1, n):
        # workloads.py:234  variance[t] = omega + alpha * (returns[t - 1] - mu) ** 2 ...
        v3 = t - 1
        v4 = returns_entries[v3] - mu
        v5 = v4**2
        v3 = variance_entries[v3]
        variance_entries[t] = omega + alpha * v5 + beta * v3
        tape_2.append((v4, v5, v3))
    # workloads.py:236  for t in range(n):
    nll = 0.0
    for t in range(n):
        # workloads.py:237  nll += 0.5 * (np.log(variance[t]) + (returns[t] - mu) ** ...
        v3 = variance_entries[t]
        v4 = returns_entries[t] - mu
        v5 = v4**2 / v3
        nll += 0.5 * (floats.log(v3) + v5)
        tape.append((v3, v4, v5))

    # reverse of workloads.py:236
    d_variance = np.zeros(returns.shape)
    d_variance_entries = floats.view(d_variance)
    d_mu = 0.0
    for t in reversed(range(n)):
        v3, v4, v5 = tape.pop()
        # reverse of workloads.py:237
        v3 = 0.5 / v3
        d_mu -= 2.0 * v3 * v4
        d_variance_entries[t] += v3 - v3 * v5
    # reverse of workloads.py:233
    d_alpha = 0.0
    d_omega = 0.0
    d_beta = 0.0
    for t in reversed(range(1, n)):
        v4, v5, v3 = tape_2.pop()
        # reverse of workloads.py:234
        v6 = d_variance_entries[t]
        d_variance_entries[t] = 0.0
        d_beta += v6 * v3 if v6 else 0.0
        d_variance_entries[t - 1] += v6 * beta if v6 else 0.0
        d_omega += v6
        d_alpha += v6 * v5 if v6 else 0.0
        v3 = 2.0 * (v6 * alpha if v6 else 0.0)
        d_mu -= v3 * v4 if v3 else 0.0
    # reverse of workloads.py:232
    v1 = guarded_div(d_variance[0], v1)
    v2 = v1 * v2 if v1 else 0.0
    d_omega += v1
    d_beta += v2
    d_alpha += v2
    # reverse of workloads.py:229
    d_params = np.zeros(params.shape)
    d_params[3] = d_beta
    d_params[2] = d_alpha
    d_params[1] = d_omega
    d_params[0] = d_mu
    return np.float64(nll), (d_params,)
