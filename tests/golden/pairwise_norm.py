def pairwise_norm_forward(x):
    tape = []
    tape_2 = []
    # reviewed.py:96  if len(x) <= 2:
    t1 = len(x)
    t2 = t1 <= 2
    if t2:
        # reviewed.py:97  return np.sqrt(np.sum(x**2))
        total = x.dot(x)
        result = np.sqrt(total)
        ties = 1 if total == 0 else 0
        tape.append(result)
    else:
        # reviewed.py:98  half = len(x) // 2
        half = t1 // 2
        # reviewed.py:99  return np.hypot(pairwise_norm(x[:half]), pairwise_norm(x[h ...
        pairwise_norm_value, ties, pairwise_norm_back = pairwise_norm_forward(x[:half])
        pairwise_norm_value_2, ties_2, pairwise_norm_back_2 = pairwise_norm_forward(x[half:])
        ties += ties_2
        result = np.hypot(pairwise_norm_value, pairwise_norm_value_2)
        tape_2.append((
            half, pairwise_norm_value, pairwise_norm_back, pairwise_norm_value_2,
            pairwise_norm_back_2, result,
        ))

    def backward(d_result, d_x):
        # reverse of reviewed.py:96
        if t2:
            sqrt = tape.pop()
            # reverse of reviewed.py:97
            d_x += 2.0 * quiet_div(0.5 * d_result, sqrt) * x
        else:
            (
                half, pairwise_norm_value, pairwise_norm_back, pairwise_norm_value_2,
                pairwise_norm_back_2, hypot,
            ) = tape_2.pop()
            # reverse of reviewed.py:99
            length = hypot + (hypot == 0)
            g2 = direction_cosine(pairwise_norm_value, pairwise_norm_value_2, length)
            g3 = direction_cosine(pairwise_norm_value_2, pairwise_norm_value, length)
            pairwise_norm_back_2(d_result * g3, d_x[half:])
            pairwise_norm_back(d_result * g2, d_x[:half])

    return result, ties, backward

def pairwise_norm_grad(x):
    pairwise_norm_value, ties, pairwise_norm_back = pairwise_norm_forward(x)
    d_x = np.zeros(x.shape)
    pairwise_norm_back(1.0, d_x)
    note_ties(ties)
    return d_x
