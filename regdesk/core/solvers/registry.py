"""The choice of an exact solver."""

from regdesk.core.penalty import Penalty
from regdesk.core.problem import Problem
from regdesk.core.solvers.constrained_newton import ConstrainedSolver
from regdesk.core.solvers.elastic_net import ElasticNetSolver
from regdesk.core.solvers.newton_ridge import NewtonRidgeSolver
from regdesk.core.solvers.normal_equation import NormalEquationSolver
from regdesk.core.solvers.protocols import PathSolver
from regdesk.core.solvers.quantile_newton import QuantileNewtonSolver
from regdesk.core.solvers.sparse_path import SparsePathSolver

# In order of preference.
SOLVER_TYPES: tuple[type[PathSolver], ...] = (
    QuantileNewtonSolver,
    ConstrainedSolver,
    SparsePathSolver,
    NormalEquationSolver,
    NewtonRidgeSolver,
    ElasticNetSolver,
)


def select_solver_type(problem: Problem, penalty: Penalty) -> type[PathSolver]:
    return next(solver for solver in SOLVER_TYPES if solver.supports_problem(problem, penalty))
