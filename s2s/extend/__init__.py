"""What run-time rules are written with: those of users, of solvers and of libraries."""
