def heat_value_and_grad(u0, kappa, target, steps):
    tape = []
    # workloads.py:211  u = u0.copy()
    u = u0.copy()
    # workloads.py:212  for _ in range(steps):
    for _ in range(steps):
        # workloads.py:214  u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]  ...
        t1 = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:]
        t2 = t1 + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]
        # workloads.py:213  u[1:-1, 1:-1] += kappa * (
        u[1:-1, 1:-1] += kappa * t2
        tape.append(t2)
    # workloads.py:216  return np.sum((u - target) ** 2)
    t3 = u - target
    total = np.vdot(t3, t3)

    # reverse of workloads.py:216
    d_u = 2.0 * t3
    # reverse of workloads.py:212
    d_kappa = 0.0
    for _ in range(steps):
        t2 = tape.pop()
        # reverse of workloads.py:213
        g1 = d_u[1:-1, 1:-1]
        g2 = g1 * kappa
        d_kappa += np.vdot(g1, t2)
        # reverse of workloads.py:214
        d_u[1:-1, 1:-1] += -4.0 * g2
        d_u[1:-1, :-2] += g2
        d_u[1:-1, 2:] += g2
        d_u[2:, 1:-1] += g2
        d_u[:-2, 1:-1] += g2
    return total, (d_u, d_kappa)
