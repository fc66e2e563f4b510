"""One calibration family by maximum likelihood.

Every family is softmax(A x), where x is the log-probabilities and a 1, and A = [W b] has some cells fixed
at zero and some tied together. The loss is convex in A, so Newton's method needs only a few steps.
Arrays here are (options, rows): numpy reduces far faster over a short first axis than a short last one.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from medroute.calibration.families import TEMPERATURES
from medroute.evaluation.metrics import Ints
from medroute.specialist import Floats

STRENGTHS = (1e-4, 1e-3, 1e-2, 0.1, 1.0)  # the published grid for each of dirichlet_odir's two penalties
RIDGE = 1e-7  # keeps the parameters finite where the labels are separable


class Family:
    """The free parameters of one family. With `mirror`, cells that it exchanges share one."""

    def __init__(
        self,
        name: str,
        options: int,
        mirror: Sequence[int] | None = None,
        sharpest: float = 1 / TEMPERATURES[0],
    ) -> None:
        self.name, self.options = name, options
        self._scales = (1 / TEMPERATURES[1], sharpest)  # the range of 1 / T
        image = [*(mirror or range(options)), options]
        cells = {
            (i, j): min(key, self._key(image[i], image[j]) or key)
            for i, j in product(range(options), range(options + 1))
            if (key := self._key(i, j)) and self._key(image[i], image[j])
        }
        keys = sorted(set(cells.values()))
        self.rows, self.columns = np.array(list(cells)).T
        self.ties = np.array([[float(key == other) for other in keys] for key in cells.values()])
        diagonal, intercept = self.rows == self.columns, self.columns == options
        self.identity: Floats = np.minimum(diagonal @ self.ties, 1.0)
        self._off_diagonal = (~diagonal & ~intercept) @ self.ties / (options * (options - 1))
        self._intercepts = intercept @ self.ties / options

    def _key(self, i: int, j: int) -> tuple[int, int] | None:
        """Which parameter fills cell (i, j) of A; None where the cell is zero."""
        if self.name == "dirichlet_odir":
            return i, j
        if j == self.options:
            return (i, j) if i and self.name != "temperature" else None
        if i != j:
            return None
        return (i, i) if self.name == "vector" else (0, 0)

    def matrix(self, theta: Floats) -> Floats:
        matrix = np.zeros((self.options, self.options + 1))
        matrix[self.rows, self.columns] = self.ties @ theta
        return matrix

    def log_probabilities(self, theta: Floats, x: Floats) -> Floats:
        z: Floats = self.matrix(theta) @ x
        z -= z.max(axis=0)
        z -= np.log(np.exp(z).sum(axis=0))
        return z

    def loss(self, theta: Floats, x: Floats, y: Ints) -> float:
        """The summed log loss."""
        return _summed_loss(self.log_probabilities(theta, x), y)

    def fit(self, x: Floats, y: Ints, start: Floats, inner_folds: Ints) -> Floats:
        """The parameters. `inner_folds` gives each row a fold, to choose dirichlet_odir's penalties."""
        if self.name == "dirichlet_odir":
            middle = self._newton(x, y, start, self._penalty(1e-2, 1e-2))
            return self._newton(x, y, middle, self._best_penalty(x, y, middle, inner_folds))
        theta = self._newton(x, y, start, self._penalty(0, 0))
        scale = np.clip(theta[0], *self._scales)
        if self.name == "vector" or scale == theta[0]:
            return theta
        return self._newton(x, y, np.append(scale, self.identity[1:]), self._penalty(0, 0), fixed=1)

    def _penalty(self, off_diagonal: float, intercepts: float) -> Floats:
        """Each parameter's weight in a sum of squared distances from the identity."""
        penalty: Floats = off_diagonal * self._off_diagonal + intercepts * self._intercepts + RIDGE
        return penalty

    def _derivatives(self, log_p: Floats, x: Floats, y: Ints) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the summed loss."""
        p, inputs = np.exp(log_p), x[self.columns]
        weighted = p[self.rows] * inputs
        hessian = (weighted @ inputs.T) * (self.rows[:, None] == self.rows) - weighted @ weighted.T
        p[y, np.arange(len(y))] -= 1
        return (p @ x.T)[self.rows, self.columns] @ self.ties, self.ties.T @ hessian @ self.ties

    def _step(
        self, theta: Floats, gradient: Floats, hessian: Floats, penalty: Floats, fixed: int = 0
    ) -> Floats:
        """A Newton step on the penalised mean loss, leaving the first `fixed` parameters alone."""
        slope = gradient + 2 * penalty * (theta - self.identity)
        curvature = hessian + np.diag(2 * penalty)
        step = np.zeros_like(theta)
        step[fixed:] = np.linalg.solve(curvature[fixed:, fixed:], slope[fixed:])
        return step

    def _newton(self, x: Floats, y: Ints, theta: Floats, penalty: Floats, fixed: int = 0) -> Floats:
        def objective(theta: Floats) -> tuple[float, Floats]:
            log_p = self.log_probabilities(theta, x)
            return _summed_loss(log_p, y) / len(y) + float(penalty @ (theta - self.identity) ** 2), log_p

        value, log_p = objective(theta)
        for _ in range(100):
            gradient, hessian = self._derivatives(log_p, x, y)
            step = self._step(theta, gradient / len(y), hessian / len(y), penalty, fixed)
            while np.abs(step).max() > 1e-4 and (trial := objective(theta - step))[0] >= value:
                step /= 2
            theta = theta - step
            if np.abs(step).max() <= 1e-4:  # the error after a Newton step is about its square
                break
            value, log_p = trial
        return theta

    def _best_penalty(self, x: Floats, y: Ints, theta: Floats, folds: Ints) -> Floats:
        """The penalties with the lowest held-out loss.

        Each of the 125 inner fits is one Newton step from `theta`. That is close enough to rank the
        penalties, and the outer folds score the choice exactly.
        """
        parts = [(x[:, folds == fold], y[folds == fold]) for fold in np.unique(folds)]
        if len(parts) < 2:
            return self._penalty(1e-2, 1e-2)
        derivatives = [self._derivatives(self.log_probabilities(theta, part[0]), *part) for part in parts]
        gradient, hessian = (np.sum(terms, axis=0) for terms in zip(*derivatives, strict=True))

        def held_out_loss(penalty: Floats) -> float:
            total = 0.0
            for (x_out, y_out), (gradient_out, hessian_out) in zip(parts, derivatives, strict=True):
                rest = len(y) - len(y_out)
                step = self._step(
                    theta, (gradient - gradient_out) / rest, (hessian - hessian_out) / rest, penalty
                )
                total += self.loss(theta - step, x_out, y_out)
            return total

        return min((self._penalty(*pair) for pair in product(STRENGTHS, repeat=2)), key=held_out_loss)


def _summed_loss(log_p: Floats, y: Ints) -> float:
    return -float(log_p[y, np.arange(len(y))].sum())
