@with_python_floats()
def soft_dtw_grad(x, y, gamma):
    tape = []
    tape_2 = []
    # reviewed.py:84  n, m = len(x), len(y)
    n = len(x)
    m = len(y)
    # reviewed.py:85  cost = np.sum(x**2, 1)[:, None] - 2 * x @ y.T + np.sum(y** ...
    total = (x**2).sum(1)
    total_shape = total.shape
    cost = total[:, None] - (2 * x).dot(y.T) + (y**2).sum(1)
    cost_entries = floats.view(cost)
    cost_shape = cost.shape
    # reviewed.py:86  R = np.full((n + 1, m + 1), np.inf)
    t1 = n + 1
    R = np.full((t1, m + 1), np.inf)
    R_entries = floats.view(R)
    R_shape = R.shape
    # reviewed.py:87  R[0, 0] = 0
    R[0, 0] = 0
    # reviewed.py:88  for i in range(1, n + 1):
    t2 = -gamma
    ties = 0
    for i in range(1, t1):
        # reviewed.py:89  for j in range(max(1, i - band), min(m, i + band) + 1):
        item = i - 3
        if not item > 1:
            item = 1
        item_2 = i + 3
        if not item_2 < m:
            item_2 = m
        t3 = item_2 + 1
        for j in range(item, t3):
            # reviewed.py:90  best = soft_minimum(R[i - 1, j], R[i, j - 1], R[i - 1, j - ...
            t4 = i - 1
            t5 = j - 1
            # reviewed.py:77  scaled = -np.array(values) / gamma
            scaled_0 = -R_entries[t4, j] / gamma
            scaled_1 = -R_entries[i, t5] / gamma
            scaled_2 = -R_entries[t4, t5] / gamma
            scaled = np.array([scaled_0, scaled_1, scaled_2])
            top = floats.of(scaled.max())
            # reviewed.py:79  return -gamma * (top + np.log(np.exp(scaled - top).sum()))
            exp = np.exp(np.array([scaled_0 - top, scaled_1 - top, scaled_2 - top]))
            total_2 = floats.of(exp.sum())
            if total_2 == 0:
                ties = ties + 1
            best = t2 * (top + floats.log(total_2))
            # reviewed.py:91  R[i, j] = cost[i - 1, j - 1] + best
            R_entries[i, j] = cost_entries[t4, t5] + best
            tape_2.append((scaled, top, exp, total_2))
        tape.append((item, t3))

    # reverse of reviewed.py:92
    d_R = np.zeros(R_shape)
    d_R_entries = floats.view(d_R)
    d_R[-1, -1] = 1.0
    # reverse of reviewed.py:88
    d_cost = np.zeros(cost_shape)
    d_cost_entries = floats.view(d_cost)
    for i in reversed(range(1, t1)):
        # reverse of reviewed.py:89
        item, t3 = tape.pop()
        for j in reversed(range(item, t3)):
            g1 = i - 1
            g2 = j - 1
            scaled, top, exp, total_2 = tape_2.pop()
            # reverse of reviewed.py:91
            d_best = d_R_entries[i, j]
            d_R_entries[i, j] = 0.0
            d_cost_entries[g1, g2] += d_best
            # reverse of reviewed.py:79
            d_log = d_best * t2 if d_best else 0.0
            g3 = absorbing_mul(guarded_div(d_log, total_2), exp)
            g4 = floats.of(g3[0])
            g5 = floats.of(g3[1])
            g6 = floats.of(g3[2])
            d_top = d_log - g6 - g5 - g4
            # reverse of reviewed.py:78
            reached = scaled == top
            g7 = reached / np.maximum(reached.sum(axis=None, keepdims=False), 1).astype(np.float64)
            d_scaled = guarded_mul(g7, d_top)
            # reverse of reviewed.py:77
            d_scaled_0 = g4 + floats.of(d_scaled[0])
            d_scaled_1 = g5 + floats.of(d_scaled[1])
            d_scaled_2 = g6 + floats.of(d_scaled[2])
            # reverse of reviewed.py:90
            d_R_entries[g1, g2] -= guarded_div(d_scaled_2, gamma)
            d_R_entries[i, g2] -= guarded_div(d_scaled_1, gamma)
            d_R_entries[g1, j] -= guarded_div(d_scaled_0, gamma)
    # reverse of reviewed.py:85
    g8 = 2 * (-d_cost).dot(y)
    d_total = np.zeros(total_shape)
    d_total[:, None] = d_cost.sum(axis=1, keepdims=True)
    d_x = g8 + guarded_mul(2.0 * spread(d_total[:, None], x.shape), x)
    note_ties(ties)
    return d_x
