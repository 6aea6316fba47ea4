def lstm_value_and_grad(w, b, w_out, xs, ys):
    tape = []
    # workloads.py:134  n = len(w_out)
    n = len(w_out)
    # workloads.py:135  h = np.zeros(n)
    h = np.zeros(n)
    # workloads.py:138  for t in range(len(xs)):
    v1 = len(xs)
    # workloads.py:141  f = sigmoid(gates[n : 2 * n])
    v2 = 2 * n
    # workloads.py:142  o = sigmoid(gates[2 * n : 3 * n])
    v3 = 3 * n
    # workloads.py:138  for t in range(len(xs)):
    c = h
    loss = 0.0
    for t in range(v1):
        # workloads.py:139  gates = w @ np.concatenate((xs[t], h)) + b
        h_shape = h.shape
        joined = np.concatenate((xs[t], h))
        gates = w.dot(joined) + b
        gates_shape = gates.shape
        # workloads.py:129  return 1.0 / (1.0 + np.exp(-x))
        exp = np.exp(-gates[:n])
        v4 = 1.0 + exp
        i = 1.0 / v4
        exp_2 = np.exp(-gates[n:v2])
        v5 = 1.0 + exp_2
        f = 1.0 / v5
        exp_3 = np.exp(-gates[v2:v3])
        v6 = 1.0 + exp_3
        o = 1.0 / v6
        # workloads.py:143  c = f * c + i * np.tanh(gates[3 * n :])
        tanh = np.tanh(gates[v3:])
        c2 = f * c + i * tanh
        # workloads.py:144  h = o * np.tanh(c)
        tanh_2 = np.tanh(c2)
        h = o * tanh_2
        # workloads.py:145  loss += (np.dot(w_out, h) - ys[t]) ** 2
        v7 = w_out.dot(h) - ys[t]
        loss += v7**2
        tape.append((
            c, h_shape, joined, gates_shape, exp, v4, i, exp_2, v5, f, exp_3, v6, o, tanh, tanh_2,
            h, v7,
        ))
        c = c2

    # reverse of workloads.py:146
    d_loss = 1.0 / v1
    # reverse of workloads.py:138
    d_c = np.zeros(c.shape)
    d_h = np.zeros(h.shape)
    d_w = np.zeros(w.shape)
    d_b = np.zeros(b.shape)
    d_w_out = np.zeros(w_out.shape)
    # reverse of workloads.py:145
    v8 = 2.0 * d_loss
    # reverse of workloads.py:139
    transposed = w.T
    stop = xs.shape[1]
    each_d_gates = []
    each_joined = []
    # reverse of workloads.py:138
    for _ in range(v1):
        (
            c, h_shape, joined, gates_shape, exp, v4, i, exp_2, v5, f, exp_3, v6, o, tanh, tanh_2,
            h, v7,
        ) = tape.pop()
        # reverse of workloads.py:145
        d_dot = v8 * v7
        v7 = d_dot * w_out
        d_w_out += d_dot * h
        d_h = d_h + v7
        # reverse of workloads.py:144
        d_o = d_h * tanh_2
        d_c = d_c + d_h * o * (1.0 - tanh_2 * tanh_2)
        # reverse of workloads.py:143
        d_i = d_c * tanh
        d_gates = np.zeros(gates_shape)
        d_gates[v3:] = d_c * i * (1.0 - tanh * tanh)
        d_f = d_c * c
        d_c = d_c * f
        # reverse of workloads.py:142
        d_gates[v2:v3] += absorbing_mul(d_o / v6 * o, exp_3)
        # reverse of workloads.py:141
        d_gates[n:v2] += absorbing_mul(d_f / v5 * f, exp_2)
        # reverse of workloads.py:140
        d_gates[:n] += absorbing_mul(d_i / v4 * i, exp)
        # reverse of workloads.py:139
        d_b += d_gates
        d_joined = transposed.dot(d_gates)
        each_d_gates.append(d_gates)
        each_joined.append(joined)
        d_h = d_joined[stop:stop + h_shape[0]]
    v2 = np.array(each_d_gates).T.dot(np.array(each_joined))
    d_w += v2
    return loss / v1, (d_w, d_b, d_w_out)
