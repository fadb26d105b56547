"""The task of solving a transient PDE in one space dimension."""
