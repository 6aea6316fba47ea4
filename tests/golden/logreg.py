def logreg_value_and_grad(w, b, x, y):
    # workloads.py:46  z = x @ w + b
    z = x.dot(w) + b
    # workloads.py:47  return np.mean(np.logaddexp(0.0, z) - y * z) + 0.01 * np. ...
    logaddexp = np.logaddexp(0.0, z)
    t1 = logaddexp - y * z

    # reverse of workloads.py:47
    g1 = 1.0 / len(x)
    d_z = -g1 * y + guarded_mul(softplus_slope(z, logaddexp), g1)
    # reverse of workloads.py:46
    d_b = d_z.sum()
    d_w = 0.02 * w + x.T.dot(d_z)
    return t1.sum() / t1.size + 0.01 * w.dot(w), (d_w, d_b)
