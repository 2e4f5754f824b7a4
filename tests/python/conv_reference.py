"""The convolutions' formulas, one pair at a time, in float64. Gradients come from autograd."""

import itertools
import math

import torch


def site_pairs(
    coords, kernel, form="submanifold", stride=None, padding=None, dilation=None, grid=None
):
    """Returns (input row, tap, output site) for each pair, and the output's grid or None."""
    axes = len(kernel)
    stride, padding, dilation = stride or [1] * axes, padding or [0] * axes, dilation or [1] * axes
    sites = [tuple(site) for site in coords.tolist()]
    out_grid = grid
    if form != "submanifold" and grid is not None:
        out_grid = [
            (n - 1) * s - 2 * p + d * (k - 1) + 1
            if form == "transposed"
            else (n + 2 * p - d * (k - 1) - 1) // s + 1
            for n, k, s, p, d in zip(grid, kernel, stride, padding, dilation, strict=True)
        ]

    def reached(i, t, axis):
        k, s, p, d = kernel[axis], stride[axis], padding[axis], dilation[axis]
        if form == "submanifold":
            return i - (t - k // 2) * d
        o, rest = (i * s - p + t * d, 0) if form == "transposed" else divmod(i + p - t * d, s)
        return o if rest == 0 and (grid is None or 0 <= o < out_grid[axis]) else None

    pairs, present = [], set(sites)
    for row, site in enumerate(sites):
        for number, tap in enumerate(itertools.product(*map(range, kernel))):
            out = (*site[:-axes], *map(reached, site[-axes:], tap, range(axes)))
            if out in present if form == "submanifold" else None not in out:
                pairs.append((row, number, out))
    return pairs, out_grid


def numbered(pairs, outputs):
    """The pairs as three index tensors, with the output sites in the given order."""
    row_of = {tuple(site): row for row, site in enumerate(outputs.tolist())}
    return torch.tensor([(i, t, row_of[o]) for i, t, o in pairs], dtype=torch.long).view(-1, 3).T


def add_pairs(features, weights, inputs, taps, outputs, rows, scales=None):
    terms = torch.einsum("pi,pio->po", features[inputs], weights.flatten(0, -3)[taps])
    terms = terms if scales is None else terms * scales[:, None]
    return features.new_zeros(rows, weights.shape[-1]).index_add(0, outputs, terms)


def _radial(x, y, z):
    largest = max(abs(x), abs(y), abs(z))
    scale = 0 if largest < 1e-8 else math.hypot(x, y, z) / largest
    return x * scale, y * scale, z * scale


def _volume_preserving(x, y, z):
    r = math.hypot(x, y, z)
    if r * r < 1e-12:
        return 0, 0, 0
    if 1.25 * z * z > x * x + y * y:
        scale, z = math.sqrt(3 * r / (r + abs(z))), math.copysign(r, z)
    else:
        scale, z = r / math.hypot(x, y), 1.5 * z
    x, y = x * scale, y * scale
    if x * x + y * y < 1e-12:
        return 0, 0, z
    g, h = (x, y) if abs(x) >= abs(y) else (y, x)
    c = math.copysign(math.hypot(x, y), g)
    other = c * 4 / math.pi * math.atan(h / g)
    return (c, other, z) if abs(x) >= abs(y) else (other, c, z)


def _cells_along(t, k, interpolation):
    if interpolation == "nearest_neighbor":
        return [(min(max(math.floor(t + 0.5), 0), k - 1), 1)]
    if interpolation == "linear":
        t = min(max(t, 0), k - 1)
    low = math.floor(t)
    return [(cell, w) for cell, w in ((low, low + 1 - t), (low + 1, t - low)) if 0 <= cell < k]


def filter_cells(u, size, offset, align_corners, coordinate_mapping, interpolation):
    """Returns (tap, weight) for a pair that is `u` extents apart. `size` is z, y, x."""
    if coordinate_mapping != "identity":
        mapping = _radial if coordinate_mapping == "ball_to_cube_radial" else _volume_preserving
        u = [part / 2 for part in mapping(*(2 * part for part in u))]
    along = [
        _cells_along(
            (v + 0.5) * (k - 1) if align_corners else v * k + o + (k - 1) / 2, k, interpolation
        )
        for v, k, o in zip(u, size[::-1], offset, strict=True)
    ]
    return [
        ((z * size[1] + y) * size[2] + x, a * b * c)
        for (x, a), (y, b), (z, c) in itertools.product(*along)
    ]


def assert_matches(run, reference, operands, device, dtype, terms):
    """Compares a result and its gradients. Each is a sum of about `terms` products of normals."""
    exact = [x.to(dtype).double().requires_grad_() for x in operands]
    ours = [x.detach().to(device, dtype).requires_grad_() for x in exact]
    got, wanted = run(*ours), reference(*exact)
    assert got.dtype == dtype
    seed = torch.randn(wanted.shape).to(dtype)
    got.backward(seed.to(device))
    wanted.backward(seed.double())
    summing = 1e-14 if dtype == torch.float64 else 4e-6
    for a, b in zip(
        [got, *(x.grad for x in ours)], [wanted, *(x.grad for x in exact)], strict=True
    ):
        torch.testing.assert_close(
            a.detach().cpu().double(),
            b.detach(),
            rtol=max(torch.finfo(dtype).eps, 10 * summing),
            atol=summing * (1 + terms) ** 0.75,
        )
