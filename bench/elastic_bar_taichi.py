"""The elastic bar in Taichi: the same six loops in one kernel, with every size a constant."""

from collections.abc import Callable
from typing import Any

import taichi as ti

from bench.rows.elastic_bar import FLIP, LAMBDA, MU, SLOPE, WEIGHT


def create(particles: tuple[int, int], h: float, dt: float) -> tuple[Callable[[], None], Any]:
    """Returns the kernel of one step, and the field of the particles' velocities."""
    columns, rows = particles
    nodes = (columns // 2 + 4, rows // 2 + 4)
    particle_mass = h * h / 4
    x, v = (ti.Vector.field(2, ti.f32, particles) for _ in range(2))
    deformation, stress = (ti.Matrix.field(2, 2, ti.f32, particles) for _ in range(2))
    momentum, force, u, u_next = (ti.Vector.field(2, ti.f32, nodes) for _ in range(4))
    mass = ti.field(ti.f32, nodes)

    @ti.func
    def exists(f: int, g: int) -> bool:
        return 0 <= f < columns and 0 <= g < rows

    @ti.func
    def weight_from(particle: int, side: int) -> float:
        """Of the lower (0) or upper (1) of a particle's two nodes."""
        return 0.75 if particle % 2 != side else 0.25

    @ti.kernel
    def start():
        for f, g in x:
            x[f, g] = [(f + 0.5) * h / 2 + 0.25, (g + 0.5) * h / 2 + 0.375]
            v[f, g] = 50 * ti.Vector([x[f, g].y - 0.5, 0.5 - x[f, g].x])
            deformation[f, g] = ti.Matrix.identity(ti.f32, 2)
        for i, j in mass:
            total = 0.0
            for a, b in ti.static(ti.ndrange(4, 4)):
                if exists(2 * i - 5 + a, 2 * j - 5 + b):
                    total += WEIGHT[a] * WEIGHT[b]
            mass[i, j] = particle_mass * total

    @ti.kernel
    def step():
        for i, j in mass:
            p, r = ti.Vector([0.0, 0.0]), ti.Vector([0.0, 0.0])
            for a, b in ti.static(ti.ndrange(4, 4)):
                f, g = 2 * i - 5 + a, 2 * j - 5 + b
                if exists(f, g):
                    p += WEIGHT[a] * WEIGHT[b] * v[f, g]
                    r -= stress[f, g] @ ti.Vector([SLOPE[a] * WEIGHT[b], WEIGHT[a] * SLOPE[b]])
            momentum[i, j] = particle_mass * p
            force[i, j] = particle_mass / h * r
        for i, j in mass:
            if mass[i, j] > 0:
                u[i, j] = momentum[i, j] / mass[i, j]
        for i, j in mass:
            if mass[i, j] > 0:
                u_next[i, j] = u[i, j] + dt * force[i, j] / mass[i, j]
        for f, g in v:
            velocity = FLIP * v[f, g]
            for di, dj in ti.static(ti.ndrange(2, 2)):
                i, j = ((f + 3) >> 1) + di, ((g + 3) >> 1) + dj
                change = FLIP * (u_next[i, j] - u[i, j]) + (1 - FLIP) * u_next[i, j]
                velocity += weight_from(f, di) * weight_from(g, dj) * change
            v[f, g] = velocity
        for i, j in mass:
            if mass[i, j] > 0:
                p = ti.Vector([0.0, 0.0])
                for a, b in ti.static(ti.ndrange(4, 4)):
                    f, g = 2 * i - 5 + a, 2 * j - 5 + b
                    if exists(f, g):
                        p += WEIGHT[a] * WEIGHT[b] * v[f, g]
                u[i, j] = particle_mass * p / mass[i, j]
        for f, g in v:
            velocity, rate = ti.Vector([0.0, 0.0]), ti.Matrix.zero(ti.f32, 2, 2)
            for di, dj in ti.static(ti.ndrange(2, 2)):
                node = u[((f + 3) >> 1) + di, ((g + 3) >> 1) + dj]
                along_x, along_y = weight_from(f, di), weight_from(g, dj)
                velocity += along_x * along_y * node
                gradient = ti.Vector([(2 * di - 1) * along_y, along_x * (2 * dj - 1)]) / h
                rate += node.outer_product(gradient)
            current = deformation[f, g] + dt * rate
            inverse_transpose = current.inverse().transpose()
            x[f, g] += dt * velocity
            deformation[f, g] = current
            stress[f, g] = (
                MU * (current - inverse_transpose)
                + LAMBDA * ti.log(current.determinant()) * inverse_transpose
            )

    start()
    return step, v
