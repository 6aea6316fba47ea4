def lstm_value_and_grad(w, b, w_out, xs, ys):
    tape = []
    # workloads.py:134  n = len(w_out)
    n = len(w_out)
    # workloads.py:135  h = np.zeros(n)
    h = np.zeros(n)
    # workloads.py:138  for t in range(len(xs)):
    tmp1 = len(xs)
    tmp2 = 2 * n
    tmp3 = 3 * n
    c = h
    loss = 0.0
    for t in range(tmp1):
        # workloads.py:139  gates = w @ np.concatenate((xs[t], h)) + b
        h_shape = h.shape
        joined = np.concatenate((xs[t], h))
        gates = w.dot(joined) + b
        gates_shape = gates.shape
        # workloads.py:129  return 1.0 / (1.0 + np.exp(-x))
        exp = np.exp(-gates[:n])
        tmp4 = 1.0 + exp
        i = 1.0 / tmp4
        exp_2 = np.exp(-gates[n:tmp2])
        tmp5 = 1.0 + exp_2
        f = 1.0 / tmp5
        exp_3 = np.exp(-gates[tmp2:tmp3])
        tmp6 = 1.0 + exp_3
        o = 1.0 / tmp6
        # workloads.py:143  c = f * c + i * np.tanh(gates[3 * n :])
        tanh = np.tanh(gates[tmp3:])
        c2 = f * c + i * tanh
        # workloads.py:144  h = o * np.tanh(c)
        tanh_c = np.tanh(c2)
        h = o * tanh_c
        # workloads.py:145  loss += (np.dot(w_out, h) - ys[t]) ** 2
        tmp7 = w_out.dot(h) - ys[t]
        loss += tmp7**2
        tape.append((
            c, h_shape, joined, gates_shape, exp, tmp4, i, exp_2, tmp5, f, exp_3, tmp6, o, tanh,
            tanh_c, h, tmp7,
        ))
        c = c2

    # reverse of workloads.py:146
    d_loss = 1.0 / tmp1
    # reverse of workloads.py:138
    d_c = np.zeros(c.shape)
    d_h = np.zeros(h.shape)
    d_w = np.zeros(w.shape)
    d_b = np.zeros(b.shape)
    d_w_out = np.zeros(w_out.shape)
    g1 = 2.0 * d_loss
    transposed_w = w.T
    stop = xs.shape[1]
    each_d_gates = []
    each_joined = []
    for _ in range(tmp1):
        (
            c, h_shape, joined, gates_shape, exp, tmp4, i, exp_2, tmp5, f, exp_3, tmp6, o, tanh,
            tanh_c, h, tmp7,
        ) = tape.pop()
        # reverse of workloads.py:145
        g2 = g1 * tmp7
        g3 = g2 * w_out
        d_w_out += g2 * h
        d_h = d_h + g3
        # reverse of workloads.py:144
        d_o = d_h * tanh_c
        d_c = d_c + d_h * o * (1.0 - tanh_c * tanh_c)
        # reverse of workloads.py:143
        d_i = d_c * tanh
        d_gates = np.zeros(gates_shape)
        d_gates[tmp3:] = d_c * i * (1.0 - tanh * tanh)
        d_f = d_c * c
        d_c = d_c * f
        # reverse of workloads.py:142
        d_gates[tmp2:tmp3] += absorbing_mul(d_o / tmp6 * o, exp_3)
        # reverse of workloads.py:141
        d_gates[n:tmp2] += absorbing_mul(d_f / tmp5 * f, exp_2)
        # reverse of workloads.py:140
        d_gates[:n] += absorbing_mul(d_i / tmp4 * i, exp)
        # reverse of workloads.py:139
        d_b += d_gates
        d_joined = transposed_w.dot(d_gates)
        each_d_gates.append(d_gates)
        each_joined.append(joined)
        d_h = d_joined[stop:stop + h_shape[0]]
    g4 = np.array(each_d_gates).T.dot(np.array(each_joined))
    d_w += g4
    return loss / tmp1, (d_w, d_b, d_w_out)
