//! Decide: grow, wait, give up, drain, remove.
